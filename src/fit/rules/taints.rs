//! A pod must tolerate a node's taints, except those that only express a preference.

use crate::fit::Refusal;
use crate::model::{Effect, Taint, Toleration};

pub fn check(tolerations: &[Toleration], taints: &[Taint]) -> Result<(), Refusal> {
    taints
        .iter()
        .find(|taint| taint.effect != Effect::PreferNoSchedule && !taint.is_tolerated_by(tolerations))
        .map_or(Ok(()), |taint| Err(Refusal::Taint(taint.clone())))
}

/// Whether the pod tolerates the `PreferNoSchedule` taints too.
pub fn is_welcome(tolerations: &[Toleration], taints: &[Taint]) -> bool {
    taints.iter().all(|taint| taint.is_tolerated_by(tolerations))
}
