//! The replacement for a drifted node of a static pool, which the pool's template decides and not the planner.

use super::{Blocker, Taker};
use crate::api::custom::{NodeClaim, NodePool};
use crate::controllers::support::claims;
use crate::controllers::support::offers;
use crate::model::{Name, Node, NodeStage, Pool, Resources};

impl Taker<'_> {
    /// Adds the node that a claim from the pool's template would become, and returns its index.
    pub(super) fn add_successor(
        &mut self,
        pool: &NodePool,
        model: &Pool,
        old: &NodeClaim,
        room: usize,
    ) -> Result<usize, Blocker> {
        if !self.policies.gates.static_capacity {
            return Err(Blocker::NoReplacement("the feature gate StaticCapacity is off".to_owned()));
        }
        if room == 0 {
            return Err(Blocker::NoReplacement("spec.limits.nodes leaves no room for one".to_owned()));
        }
        let claim = claims::from_template(pool);
        let offer = offers::for_claim(&claim, &model.instance_types, &Resources::default())
            .map_err(|shortage| Blocker::NoReplacement(shortage.to_string()))?;
        let mut labels = offers::made_up_labels(&claim, &model.instance_types);
        labels.extend(&offer.instance_type.node_labels(offer.offering));
        labels.extend(&model.labels);
        let name: Name = format!("<replacement of {}>", old.name()).into();
        let nodes = &mut self.survey.snapshot.nodes;
        nodes.push(Node {
            labels: labels.of_initialized_node(&name),
            name,
            stage: NodeStage::Launching,
            taints: [&*model.taints, &offer.instance_type.taints].concat(),
            allocatable: offer.instance_type.allocatable.clone(),
            attach_limits: offer.instance_type.attach_limits.clone(),
            ..Node::default()
        });
        Ok(nodes.len() - 1)
    }
}
