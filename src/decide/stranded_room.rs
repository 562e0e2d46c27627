//! Makes purchases under churn favour fewer and larger nodes.
//!
//! A plan fills a node exactly, but the pods that follow its first ones do not. A gap that is too small for the next
//! pod is then left on every node, whatever its size.

use parking_lot::Mutex;

use super::churn::Churn;
use super::decider::Decider;
use super::snapshot::ClusterView;
use crate::capacity::Prices;
use crate::model::Price;

/// The mean size of that gap, in average pods. It is over a half, since large pods are the ones that do not fit.
const GAP: f64 = 1.0;

impl Decider<'_> {
    /// Adds the gap's price to what each new node costs. It counts in full if a pool's pods change within an hour.
    pub(super) fn price_stranded_room(self, churn: &Mutex<Churn>, view: &mut ClusterView) {
        if !view.snapshot.pending.iter().any(|pending| pending.may_buy) {
            return;
        }
        for pool in &mut view.snapshot.pools {
            let trend = churn.lock().trend(&pool.name, self.now);
            if trend.is_steady() {
                continue;
            }
            let (prices, mut price, mut pods) = (Prices::of(Some(pool)), Price::default(), 0);
            for claim in self.state.claims_in(&pool.name) {
                let Some(&at) = view.claims.get(claim.name()) else { continue };
                let movers = view.residents[at].iter().filter(|pod| pod.is_movable()).count();
                if let (1.., Some(own)) = (movers, prices.listed(&claim, &view.snapshot.nodes[at].labels)) {
                    (price, pods) = (price + own, pods + movers);
                }
            }
            let gap = GAP * price.as_f64() / pods.max(1) as f64 * trend.turnover(pods).min(1.0);
            pool.node_cost = pool.node_cost + Price::per_hour(gap).unwrap_or_default();
        }
    }
}
