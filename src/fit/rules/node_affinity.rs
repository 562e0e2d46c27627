//! A node must match the pod's node selector and required node affinity.

use crate::fit::Refusal;
use crate::model::{Node, NodeSelector};

pub fn admits(selector: &NodeSelector, node: &Node) -> bool {
    selector.matches(&node.name, &node.labels)
}

pub fn check(selector: &NodeSelector, node: &Node) -> Result<(), Refusal> {
    if admits(selector, node) {
        return Ok(());
    }
    let unmet = selector.0.iter().find_map(|term| term.labels.first_unmet(&node.labels));
    Err(unmet.map_or(Refusal::NodeName, |(key, wanted)| Refusal::NodeLabel {
        key: key.clone(),
        wanted: wanted.clone(),
        found: node.labels.value(key).cloned(),
    }))
}
