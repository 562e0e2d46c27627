//! A cordoned node takes only pods that tolerate the cordon, whether or not the taint has been added yet.

use crate::fit::Refusal;
use crate::model::{Effect, Node, Taint, Toleration};

pub const TAINT_KEY: &str = "node.kubernetes.io/unschedulable";

pub fn check(tolerations: &[Toleration], node: &Node) -> Result<(), Refusal> {
    if node.cordoned && !Taint::new(TAINT_KEY, Effect::NoSchedule).is_tolerated_by(tolerations) {
        return Err(Refusal::Cordoned);
    }
    Ok(())
}
