//! Makes purchases under churn favour nodes that later pods can fill.
//!
//! A plan fills a node exactly, but the pods that follow its first ones do not. They leave a gap on every node, whatever
//! its size, and they use up one of its resources before the others.

use parking_lot::Mutex;

use super::churn::Churn;
use super::decider::Decider;
use super::snapshot::ClusterView;
use crate::capacity::Prices;
use crate::model::{LaterPods, Price};

/// The most that such a gap counts for, in average pods. It is over a half, since large pods are the ones that do not fit.
const GAP: f64 = 2.0;
/// One later pod is counted on for each this many of the pool. A small pool has too few to fill a large node.
const PODS_PER_LATER_POD: f64 = 20.0;
/// Below 1, since room is paid for before its pod comes.
const JOINING_WEIGHT: f64 = 0.8;
/// How many jobs follow each of a node's first ones. The replicas of a service mostly stay as long as their node.
const SUCCEEDING_JOBS: f64 = 3.0;

impl Decider<'_> {
    /// Later pods count in full if a pool's pods change within an hour.
    pub(super) fn expect_later_pods(self, churn: &Mutex<Churn>, view: &mut ClusterView) {
        if !view.snapshot.pending.iter().any(|pending| pending.may_buy) {
            return;
        }
        for pool in &mut view.snapshot.pools {
            let trend = churn.lock().trend(&pool.name, self.now);
            if trend.is_steady() {
                continue;
            }
            let (prices, mut pods, mut price) = (Prices::of(Some(pool)), Vec::new(), 0.0);
            for claim in self.state.claims_in(&pool.name) {
                let Some(&at) = view.claims.get(claim.name()) else { continue };
                let mut movers = view.residents[at].iter().filter(|pod| pod.is_movable()).peekable();
                if let (Some(_), Some(own)) = (movers.peek(), prices.listed(&claim, &view.snapshot.nodes[at].labels)) {
                    pods.extend(movers);
                    price += own.as_f64();
                }
            }
            if pods.is_empty() {
                continue;
            }
            let (share, count) = (trend.turnover(pods.len()).min(1.0), pods.len() as f64);
            let most_joining = count / PODS_PER_LATER_POD;
            let gap = most_joining.min(GAP) * share * price / count;
            pool.node_cost = pool.node_cost + Price::per_hour(gap).unwrap_or_default();
            // Choosing by shape takes the cheaper types off a claim, which `minValues` may need.
            pool.later_pods = pool.min_values.is_empty().then(|| LaterPods {
                requests: LaterPods::average(pods.iter().map(|pod| &*pod.pod.requests)),
                most_joining,
                joining_weight: share * JOINING_WEIGHT,
                succeeding_weight: share * SUCCEEDING_JOBS * pods.iter().filter(|pod| pod.is_job()).count() as f64
                    / count,
            });
        }
    }
}
