//! Orders nodes so that a falling load empties them one after another.
//!
//! Each Deployment gives up about the same share of its replicas. So the first nodes run empty only if together they
//! have no more than that share of any one.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::model::Name;

/// A pod that goes only once the load has fallen this much further is as good as stuck.
const STUCK_AFTER: f64 = 0.3;
/// The order is worked out for this share of the nodes, in at most this many steps.
const LOOKAHEAD: f64 = 0.5;
const MOST_STEPS: usize = 32;

/// The pods that one workload has on a node.
pub struct Replicas {
    pub owner: Name,
    pub here: usize,
    /// `None` for a workload whose scale-downs cannot be led.
    pub total: Option<u32>,
}

pub struct Standing {
    /// How much speaks for keeping the node, if all its pods went in time.
    pub worth: f64,
    /// What each pod that would have to be evicted adds to that.
    pub per_stuck_pod: f64,
    /// Its part of the pool's load.
    pub share: f64,
    pub workloads: Vec<Replicas>,
}

/// What the nodes that come earlier hold.
#[derive(Default)]
struct Ahead<'a> {
    share: f64,
    replicas: FxHashMap<&'a Name, usize>,
}

impl Ahead<'_> {
    fn worth_of(&self, node: &Standing) -> f64 {
        let stuck = |Replicas { owner, here, total }: &Replicas| -> f64 {
            let Some(total) = total else { return *here as f64 };
            let before = self.replicas.get(owner).copied().unwrap_or(0);
            let fall = |turn: usize| (turn as f64 + 0.5) / f64::from(*total.max(&1));
            let lateness = |turn: usize| (fall(turn) - self.share - node.share) / STUCK_AFTER;
            (before..before + here).map(|turn| lateness(turn).clamp(0.0, 1.0)).sum()
        };
        node.worth + node.per_stuck_pod * node.workloads.iter().map(stuck).sum::<f64>()
    }
}

/// Indexes into `nodes`, with the node to give up first at the start.
pub fn of(nodes: &[Standing]) -> Vec<usize> {
    let (mut order, mut ahead) = ((0..nodes.len()).collect_vec(), Ahead::default());
    let decided = (nodes.len() as f64 * LOOKAHEAD).ceil() as usize;
    let step = decided.div_ceil(MOST_STEPS).max(1);
    for start in (0..decided).step_by(step) {
        let rest = order.split_off(start).into_iter().map(|at| (ahead.worth_of(&nodes[at]), at));
        order.extend(rest.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at)| at));
        for node in order[start..].iter().take(step).map(|at| &nodes[*at]) {
            ahead.share += node.share;
            node.workloads.iter().for_each(|each| *ahead.replicas.entry(&each.owner).or_default() += each.here);
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(worth: f64, workloads: &[(&str, usize, Option<u32>)]) -> Standing {
        let replicas = workloads.iter().map(|&(owner, here, total)| Replicas { owner: owner.into(), here, total });
        Standing { worth, per_stuck_pod: 0.3, share: 0.1, workloads: replicas.collect() }
    }

    #[test]
    fn a_node_with_a_pod_that_no_scale_down_removes_comes_after_a_fuller_one() {
        for total in [Some(1), None] {
            assert_eq!(of(&[node(0.8, &[("db", 1, total)]), node(0.9, &[("web", 4, Some(40))])]), [1, 0]);
        }
    }

    #[test]
    fn the_nodes_of_two_deployments_take_turns() {
        let nodes = [("web", 0.80), ("web", 0.81), ("web", 0.82), ("api", 0.83), ("api", 0.84), ("api", 0.85)];
        let order = of(&nodes.map(|(owner, worth)| node(worth, &[(owner, 4, Some(20))])));
        assert_eq!(order[..3], [0, 3, 1]);
    }

    #[test]
    fn a_large_pool_keeps_each_node_once() {
        let nodes = (0..1001).map(|at| node(f64::from(at % 7), &[("web", 1, Some(1001))])).collect_vec();
        assert!(of(&nodes).into_iter().sorted().eq(0..1001));
    }
}
