//! Puts the nodes of a pool in the order in which the fleet should give them up.

use std::sync::Arc;

use itertools::Itertools;

use super::order::{self, Replicas, Standing};
use crate::api::builtin::PodRecord;
use crate::api::custom::NodePool;
use crate::capacity::Prices;
use crate::decide::snapshot::ClaimResolver;
use crate::decide::{ClusterView, Decider};
use crate::model::{Name, NodeStage};
use crate::planner::disruption::{Appraisal, appraise};

/// How much a node's free room speaks for keeping it, beside its pods. A roomy node of a cheap type may yet fill up.
const ROOM_WEIGHT: f64 = 0.2;
/// What twice the price adds to a node's worth. A large node takes more scale-downs to empty, and is paid for meanwhile.
const SIZE_WEIGHT: f64 = 0.07;
/// How many average pods one that no scale-down will remove counts for, beside its own price.
const STUCK_WEIGHT: f64 = 2.0;
/// The share of free room that pods can be expected to fit into.
const USABLE_ROOM: f64 = 0.7;

struct Member {
    name: Name,
    /// `None` for a node that must stay, or costs nothing.
    price: Option<f64>,
}

/// A node that may be consolidated some day.
pub struct Ranked {
    pub name: Name,
    /// What the better nodes hold, as a multiple of what the pool's pods need. From 1 on, the pool could do without this one.
    pub cover: f64,
    pub is_empty: bool,
}

impl Decider<'_> {
    /// The node to give up first comes first. `lead` is how far a node has gone that way already.
    pub(super) fn rank(self, pool: &NodePool, view: &ClusterView, lead: impl Fn(&Name) -> f64) -> Vec<Ranked> {
        let Ok(model) = self.capacity().pool(pool) else { return Vec::new() };
        let (prices, sunk_cost) = (Prices::of(Some(&model)), view.snapshot.ledger.sunk_costs());
        let mut claims = ClaimResolver::new(self);
        let members = self.state.claims_in(pool.name()).into_iter().filter_map(|claim| {
            let at = *view.claims.get(claim.name())?;
            let node = &view.snapshot.nodes[at];
            let record =
                self.state.nodes.named(&node.name).filter(|record| record.is_initialized() && record.is_ready)?;
            let listed = prices.listed(&claim, &record.labels)?.as_f64();
            // Shedding a node that a commitment pays for would save nothing.
            let price = node.charge.as_ref().map_or(listed, |charge| charge.cost(0.0) - sunk_cost(charge))
                + model.node_cost.as_f64();
            let pods =
                view.residents[at].iter().filter(|pod| pod.is_movable()).map(|pod| claims.successor(pod, &pod.pod));
            let stays =
                record.is_protected() || claim.is_unused_replacement() || self.removal_obstacle(&claim).is_some();
            let price = (!stays && price > 1e-9).then_some(price);
            let member = Member { name: node.name.clone(), price };
            (node.stage == NodeStage::Running && !node.cordoned).then(|| ((at, pods.collect_vec()), member))
        });
        let (nodes, members): (Vec<_>, Vec<_>) = members.unzip();
        let appraisals = appraise(&view.snapshot, &nodes);
        let demand: f64 = appraisals.iter().map(|each| each.pods).sum();
        let pod_count: usize = nodes.iter().map(|(_, pods)| pods.len()).sum();
        if demand <= 0.0 {
            return Vec::new();
        }
        let standing = |((member, own), (at, _)): ((&Member, &Appraisal), &(usize, _))| Standing {
            worth: member.price.map_or(f64::INFINITY, |price| {
                (own.pods + ROOM_WEIGHT * own.room) / price + SIZE_WEIGHT * price.log2()
            }) - lead(&member.name),
            per_stuck_pod: member.price.map_or(0.0, |price| STUCK_WEIGHT * demand / pod_count as f64 / price),
            share: own.pods / demand,
            workloads: self.workloads(&view.residents[*at]),
        };
        let standings = members.iter().zip(&appraisals).zip(&nodes).map(standing).collect_vec();
        let (mut ranked, mut held) = (Vec::new(), 0.0);
        for at in order::of(&standings).into_iter().rev() {
            let (member, own, is_empty) = (&members[at], appraisals[at], nodes[at].1.is_empty());
            if member.price.is_some() {
                ranked.push(Ranked { name: member.name.clone(), cover: held / demand, is_empty });
            }
            held += own.pods + USABLE_ROOM * own.room;
        }
        ranked.reverse();
        ranked
    }

    /// Jobs are left out, since they end by themselves.
    fn workloads(self, pods: &[Arc<PodRecord>]) -> Vec<Replicas> {
        let lasting = pods.iter().filter(|pod| pod.is_movable() && !pod.is_job()).sorted_by_key(|pod| &pod.owner_path);
        let replicas = |(here, pod): (usize, &Arc<PodRecord>)| Replicas {
            owner: pod.owner_path.clone(),
            here,
            total: pod.deployment().and_then(|key| self.state.deployments.get(&key)).map(|own| own.replicas),
        };
        lasting.dedup_by_with_count(|a, b| a.owner_path == b.owner_path).map(replicas).collect()
    }
}
