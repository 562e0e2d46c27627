//! Makes purchases under churn favour nodes that later pods can fill.
//!
//! A plan fills a node exactly, but the pods that follow its first ones do not. They leave a gap on every node, whatever
//! its size, and they use up one of its resources before the others.

use std::ops::RangeInclusive;

use parking_lot::Mutex;

use super::churn::Churn;
use super::decider::Decider;
use super::snapshot::ClusterView;
use crate::capacity::Prices;
use crate::model::{Price, Resources, UsualPod, keys};

/// What that gap counts for, in average pods. It is over a half, since large pods are the ones that do not fit.
const GAP: RangeInclusive<f64> = 1.0..=2.0;
/// It counts for one with each this many pods of the pool. A small pool has too few later pods to fill a large node.
const PODS_PER_GAP: f64 = 20.0;
/// How much the later pods of a node count beside its first ones.
const LATER_PODS: f64 = 3.0;

impl Decider<'_> {
    /// Both count in full if a pool's pods change within an hour.
    pub(super) fn price_stranded_room(self, churn: &Mutex<Churn>, view: &mut ClusterView) {
        if !view.snapshot.pending.iter().any(|pending| pending.may_buy) {
            return;
        }
        for pool in &mut view.snapshot.pools {
            let trend = churn.lock().trend(&pool.name, self.now);
            if trend.is_steady() {
                continue;
            }
            let (prices, mut nodes) = (Prices::of(Some(pool)), Vec::new());
            let (mut pods, mut requests) = (0, Resources::default());
            for claim in self.state.claims_in(&pool.name) {
                let Some(&at) = view.claims.get(claim.name()) else { continue };
                let (node, movers) =
                    (&view.snapshot.nodes[at], view.residents[at].iter().filter(|pod| pod.is_movable()));
                if let (count @ 1.., Some(price)) = (movers.clone().count(), prices.listed(&claim, &node.labels)) {
                    movers.for_each(|pod| requests.add(&pod.pod.requests));
                    pods += count;
                    nodes.push((price, node));
                }
            }
            let (share, price) = (trend.turnover(pods).min(1.0), nodes.iter().map(|(price, _)| *price).sum::<Price>());
            let gap = (pods as f64 / PODS_PER_GAP).clamp(*GAP.start(), *GAP.end());
            let gap = gap * share * price.as_f64() / pods.max(1) as f64;
            pool.node_cost = pool.node_cost + Price::per_hour(gap).unwrap_or_default();
            // Choosing by shape takes the cheaper types off a claim, which `minValues` may need.
            if pool.min_values.is_empty() {
                let paid =
                    nodes.iter().filter(|(_, node)| node.labels.get(keys::CAPACITY_TYPE) != Some(keys::RESERVED));
                let rooms = paid.map(|(price, node)| (*price, &node.allocatable));
                pool.usual_pod = UsualPod::of(&requests, pods, rooms, LATER_PODS * share);
            }
        }
    }
}
