//! The loops that carry decisions out: reconcilers for claims, pools and classes, provisioning, disruption, and clean-up.

mod context;
pub mod disruption;
mod drain;
mod garbage;
mod gates;
pub mod inventory;
pub mod metrics;
mod node;
mod node_claim;
mod node_class;
mod node_overlay;
mod node_pool;
mod permission;
pub mod preview;
mod provisioning;
pub mod shadow;
mod simulated_kubelet;
mod static_pool;
mod steering;
mod strays;
mod support;
mod surge;
pub mod survey;
mod triggers;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

pub use self::context::{Clients, Context, Settings, Sources};
pub use self::gates::Gates;

pub use self::support::overlays;
use self::support::queue::Queue;
pub use self::support::readiness::{ClassProblem, PoolProblem, pool as usable_pool};
use self::triggers::Triggers;
use crate::provider::kwok::Kubelet;

/// A loop that never ends, and its name.
pub type Task = (&'static str, BoxFuture<'static, ()>);

/// Starts listening to the state and returns the loops. Only the leader may call it, and only once.
pub fn start(cx: &Arc<Context>, kubelet: Option<Kubelet>) -> Vec<Task> {
    let (claims, claim_loop) = Queue::serve("nodeclaim", 64, cx, node_claim::reconcile);
    let (nodes, node_loop) = Queue::serve("node", 16, cx, node::reconcile);
    let (pools, pool_loop) = Queue::serve("nodepool", 4, cx, node_pool::reconcile);
    let (classes, class_loop) = Queue::serve("nodeclass", 4, cx, node_class::reconcile);
    let (nominations, nomination_loop) = Queue::serve("nomination", 32, cx, steering::nomination::reconcile);
    let (surges, surge_loop) = Queue::serve("surge", 8, cx, surge::reconcile);
    let (sizes, size_loop) = Queue::serve("static", 4, cx, static_pool::reconcile);
    let (overlays, overlay_loop) = Queue::serve("nodeoverlay", 2, cx, node_overlay::reconcile);
    cx.leading_since.get_or_init(jiff::Timestamp::now);
    cx.ledger.lock().recover(&cx.state.claims.all());
    let catalog_loop = Triggers {
        cx: cx.clone(),
        overlays,
        claims: claims.clone(),
        nodes,
        pools,
        sizes,
        classes,
        nominations,
        surges,
    }
    .install();

    let mut tasks = vec![
        ("nodeclaim", claim_loop),
        ("node", node_loop),
        ("nodepool", pool_loop),
        ("nodeclass", class_loop),
        ("provisioning", provisioning::run(cx.clone()).boxed()),
        ("steering", steering::run(cx.clone()).boxed()),
        ("nomination", nomination_loop),
        ("policy", permission::serve(cx.clone(), claims.clone()).boxed()),
        ("vetoes", permission::keep_current(cx.clone()).boxed()),
        ("disruption", disruption::run(cx.clone(), claims).boxed()),
        ("surge", surge_loop),
        ("static", size_loop),
        ("nodeoverlay", overlay_loop),
        ("catalogs", catalog_loop),
        ("strays", strays::run(cx.clone()).boxed()),
        ("garbage", garbage::run(cx.clone()).boxed()),
        ("events", support::events::send(cx.clone()).boxed()),
    ];
    tasks.extend(kubelet.map(|kubelet| simulated_kubelet::start(cx, kubelet)).into_iter().flatten());
    tasks
}

/// Leaves no node shut behind a Joiner that is stopping.
pub async fn stop(cx: &Context) {
    tokio::join!(steering::hold::lift_all(cx), disruption::undo_all(cx));
}
