//! The nodes as people think of them: what each is, what it costs and how full it is.

use std::collections::HashMap;

use super::Preview;
use crate::api::custom::NodePool;
use crate::api::names;
use crate::controllers::disruption::price;
use crate::controllers::support::{readiness, usage};
use crate::controllers::survey::Survey;
use crate::fit::{Cluster, HostId, Rulebook};
use crate::model::{InstanceType, Labels, Name, NodeStage, Price, Resources, keys};

pub struct NodeView {
    pub name: Name,
    /// `None` for a node that no claim has.
    pub claim: Option<Name>,
    pub stage: NodeStage,
    pub labels: Labels,
    /// From the catalog, or else as it was at launch.
    pub price: Option<Price>,
    /// With the daemons that are still to come.
    pub requested: Resources,
    pub allocatable: Resources,
    /// Without daemons.
    pub pods: usize,
}

impl NodeView {
    pub fn pool(&self) -> Option<&Name> {
        self.labels.value(keys::NODE_POOL).filter(|_| self.claim.is_some())
    }
}

/// Of those that have a price.
pub fn total_price<'n>(nodes: impl IntoIterator<Item = &'n NodeView>) -> f64 {
    nodes.into_iter().filter_map(|node| node.price).sum::<Price>().as_f64()
}

impl Preview<'_> {
    /// What counts against the pool's limits.
    pub fn usage(self, pool: &NodePool) -> Resources {
        let usable = readiness::class(self.state, self.inventory, pool.class_ref());
        usage::of_pool(self.state, pool.name(), &usable.map(|usable| usable.instance_types).unwrap_or_default(), None)
    }

    pub fn fleet(self, survey: &Survey) -> Vec<NodeView> {
        let pools: Vec<_> = self
            .state
            .pools
            .all()
            .iter()
            .filter_map(|pool| readiness::pool(self.state, self.inventory, pool).ok())
            .collect();
        let catalogs: HashMap<&str, HashMap<&str, &InstanceType>> = pools
            .iter()
            .map(|pool| (&*pool.name, pool.instance_types.iter().map(|known| (&*known.name, known)).collect()))
            .collect();
        let claims: HashMap<usize, &Name> = survey.claims.iter().map(|(claim, at)| (*at, claim)).collect();
        let rulebook = Rulebook::new(&survey.snapshot);
        let cluster = Cluster::new(&survey.snapshot, &rulebook);
        let views = survey.snapshot.nodes.iter().zip(&survey.residents).enumerate().map(|(at, (node, residents))| {
            let claim = claims.get(&at).and_then(|name| self.state.claims.named(name));
            let listed = claim.as_ref().and_then(|claim| {
                let types = catalogs.get(claim.pool_name()?)?;
                price(&claim.model_labels(), types).or_else(|| price(&node.labels, types))
            });
            NodeView {
                name: node.name.clone(),
                claim: claims.get(&at).copied().cloned(),
                stage: node.stage,
                labels: node.labels.clone(),
                price: listed.or_else(|| Price::per_hour(claim?.annotation(names::PRICE)?.parse().ok()?)),
                requested: cluster.host(HostId(at)).requested.clone(),
                allocatable: node.allocatable.clone(),
                pods: residents.iter().filter(|pod| !pod.is_node_bound()).count(),
            }
        });
        views.collect()
    }
}
