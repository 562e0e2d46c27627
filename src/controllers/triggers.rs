//! Connects changes in the state to the queues and loops that must react to them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use jiff::Timestamp;
use kube::ResourceExt;

use super::Context;
use super::node_claim::quiet;
use super::support::queue::Queue;
use crate::api::builtin::{NodeRecord, Phase, PodRecord, VolumeAttachment};
use crate::api::custom::{NodeClaim, NodeClassRef, NodePool, conditions};
use crate::api::names;
use crate::model::ObjectKey;
use crate::provider::Provider;
use crate::state::{Change, Feed, Field, Indexed, Store, mappers};

/// A pool's status sums all of its claims, so a burst of changes to them is taken together.
const POOL_DELAY: Duration = Duration::from_secs(1);

pub struct Triggers {
    pub cx: Arc<Context>,
    pub claims: Queue<ObjectKey>,
    pub nodes: Queue<ObjectKey>,
    pub pools: Queue<ObjectKey>,
    /// The pools to scale.
    pub sizes: Queue<ObjectKey>,
    pub overlays: Queue<ObjectKey>,
    pub surges: Queue<ObjectKey>,
    pub classes: Queue<NodeClassRef>,
    pub nominations: Queue<ObjectKey>,
}

impl Triggers {
    /// Listens for changes, then enqueues everything that is already there. The loop listens to the providers.
    pub fn install(self) -> BoxFuture<'static, ()> {
        let this = Arc::new(self);
        let state = &this.cx.state;
        this.listen(&state.pods, Self::on_pod);
        this.listen(&state.nodes, Self::on_node);
        this.listen(&state.claims, Self::on_claim);
        this.listen(&state.pools, Self::on_pool);
        this.listen(&state.overlays, |this, _| this.on_prices());
        this.listen(&state.attachments, Self::on_attachment);
        this.listen(&state.volume_claims, |this, _| this.cx.batcher.request());
        this.listen(&state.storage_classes, |this, _| this.cx.batcher.request());
        for store in &state.classes {
            let kind = store.resource().clone();
            this.listen(store, move |this, change| this.on_class(&mappers::class_ref(&kind, &change.key.name)));
            store
                .all_keyed()
                .iter()
                .for_each(|(key, _)| this.classes.add(mappers::class_ref(store.resource(), &key.name)));
        }
        for (key, _) in state.pools.all_keyed() {
            this.pools.add(key.clone());
            this.sizes.add(key);
        }
        state.pods.keys_by(&Field::Surging).into_iter().for_each(|pod| this.surges.add(pod));
        state.claims.all_keyed().into_iter().for_each(|(key, _)| this.claims.add(key));
        state.nodes.all_keyed().into_iter().for_each(|(key, _)| this.nodes.add(key));
        this.on_prices();
        async move { drop(join_all(this.cx.providers.iter().map(|provider| this.follow_catalog(&**provider))).await) }
            .boxed()
    }

    async fn follow_catalog(&self, provider: &dyn Provider) {
        let Some(kind) = provider.class_kind() else { return };
        loop {
            provider.changed().await;
            let classes =
                self.cx.state.class_store(&mappers::class_ref(&kind, "")).map(Store::all_keyed).unwrap_or_default();
            classes.iter().for_each(|(key, _)| self.on_class(&mappers::class_ref(&kind, &key.name)));
        }
    }

    /// Whether an overlay is in force depends on the others, on the pools and on the catalogs.
    fn on_prices(&self) {
        self.cx.state.overlays.all_keyed().into_iter().for_each(|(key, _)| self.overlays.add(key));
        self.cx.batcher.request();
    }

    fn listen<R: Indexed>(
        self: &Arc<Self>,
        store: &Store<R>,
        react: impl Fn(&Self, &Change<R>) + Send + Sync + 'static,
    ) {
        let this = self.clone();
        store.on_change(move |change| react(&this, change));
    }

    fn on_pod(&self, change: &Change<PodRecord>) {
        let cx = &self.cx;
        let (old, new) = (change.old.as_deref(), change.new.as_deref());
        let is_stuck = |pod: Option<&PodRecord>| pod.is_some_and(|pod| pod.is_waiting() && pod.unschedulable.is_some());
        if is_stuck(new) && !is_stuck(old) {
            cx.batcher.request();
        }
        if is_stuck(old) && !is_stuck(new) {
            cx.ledger.lock().note_landing(&change.key, Instant::now());
            if let Some((nominated, bound)) =
                old.and_then(|old| old.nominated_node.as_ref()).zip(new.and_then(|new| new.node_name.as_ref()))
            {
                if nominated != bound {
                    tracing::debug!(pod = %change.key, "a pod landed elsewhere than it was nominated");
                }
                cx.metrics.nomination(if nominated == bound { "followed" } else { "overruled" });
            }
        }
        if let (Some(old), Some(new), true) = (old, new, is_stuck(old) && is_stuck(new)) {
            if old.nominated_node.is_some() && new.nominated_node.is_none() {
                tracing::debug!(pod = %change.key, said = new.unschedulable.as_deref(), "the scheduler cleared a nomination");
                cx.metrics.nomination("cleared");
            }
            // This also repeats a nomination that lost the race with a write of the scheduler's.
            if new.nominated_node.is_none() && cx.ledger.lock().nominations(&change.key) > 0 {
                self.nominations.add(change.key.clone());
            }
        }
        if let Some(pod) =
            new.filter(|pod| pod.phase == Phase::Running && old.is_some_and(|old| old.phase == Phase::Pending))
        {
            cx.metrics.pod_started(pod);
        }

        if new.is_some_and(|pod| pod.surge.is_some()) {
            self.surges.add(change.key.clone());
        }
        for node in change.both().filter_map(PodRecord::shut_out_of) {
            mappers::claims_for_node_name(&cx.state, node).into_iter().for_each(|claim| self.claims.add(claim));
        }
        let Some(pod) = new.or(old) else { return };
        let came_or_left = old.is_some_and(PodRecord::is_movable) != new.is_some_and(PodRecord::is_movable);
        for claim in mappers::claims_for_pod(&cx.state, pod) {
            if came_or_left {
                cx.pod_events.lock().insert(claim.clone(), Timestamp::now());
            }
            let delay = cx.state.claims.get(&claim).map(|claim| quiet::reconcile_delay(&claim, Timestamp::now()));
            self.claims.add_after(claim, delay.unwrap_or_default());
        }
        if let Some(node) =
            pod.node_name.as_ref().and_then(|name| cx.state.nodes.named(name)).filter(|node| node.deleted.is_some())
        {
            self.nodes.add(node.key());
        }
    }

    fn on_node(&self, change: &Change<NodeRecord>) {
        let cx = &self.cx;
        for node in change.both() {
            mappers::claims_for_node(&cx.state, node).into_iter().for_each(|claim| self.claims.add(claim));
            mappers::pool_for_node(node).into_iter().for_each(|pool| self.pools.add_after(pool, POOL_DELAY));
        }
        match (&change.old, &change.new) {
            (Some(old), None) => {
                cx.metrics.node_removed(old);
                cx.sweep_wanted.notify_one();
                cx.batcher.request();
            }
            (old, Some(new)) => {
                if new.deleted.is_some() {
                    self.nodes.add(change.key.clone());
                }
                if new.has_taint(names::HOLD_TAINT) {
                    cx.steering_wanted.notify_one();
                } else if cx.settings.steering && old.as_ref().is_some_and(|old| is_opening_unheld(old, new)) {
                    let plans = cx.state.claims_of(new).into_iter().filter_map(|claim| claim.planned());
                    plans.for_each(|planned| planned.pod_keys().for_each(|pod| self.nominations.add(pod)));
                }
                if old.is_none() && cx.state.class_of_node(new).is_some() && cx.state.claims_of(new).is_empty() {
                    cx.sweep_wanted.notify_one();
                }
            }
            (None, None) => {}
        }
    }

    fn on_claim(&self, change: &Change<NodeClaim>) {
        let cx = &self.cx;
        self.claims.add(change.key.clone());
        for claim in change.both() {
            mappers::pool_for_claim(claim).into_iter().for_each(|pool| self.pools.add_after(pool, POOL_DELAY));
        }
        let (old, new) = (change.old.as_deref(), change.new.as_deref());
        if old.is_some() != new.is_some() {
            change.both().for_each(|claim| self.classes.add(mappers::class_for_claim(claim)));
        }
        if let Some((desk, old)) =
            cx.desk.as_ref().zip(old).filter(|_| new.is_none_or(|new| new.is(conditions::LAUNCHED)))
        {
            desk.forget(old);
        }
        if let (Some(old), None) = (old, new) {
            cx.pod_events.lock().remove(&change.key);
            cx.state.nodes_of(old).iter().for_each(|node| self.nodes.add(node.key()));
            cx.sweep_wanted.notify_one();
        }
        let could_go = |claim: &NodeClaim| [conditions::DRIFTED, conditions::CONSOLIDATABLE].map(|kind| claim.is(kind));
        if new.is_some_and(|new| could_go(new) > old.map(could_go).unwrap_or_default()) {
            cx.decision_wanted.store(true, Ordering::Relaxed);
        }
        if old.map(NodeClaim::is_deleting) != new.map(NodeClaim::is_deleting) {
            change.both().filter_map(mappers::pool_for_claim).for_each(|pool| self.sizes.add(pool));
        }
        let is_capacity = |claim: Option<&NodeClaim>| claim.is_some_and(|claim| !claim.is_deleting());
        if is_capacity(old) && !is_capacity(new) {
            cx.batcher.request();
        }
    }

    fn on_pool(&self, change: &Change<NodePool>) {
        self.pools.add(change.key.clone());
        self.sizes.add(change.key.clone());
        // What Joiner itself writes is left out, or it would wake every claim of the pool and prolong the batch.
        let identity = |pool: &NodePool| {
            let mut annotations = pool.annotations().clone();
            annotations.retain(|key, _| ![names::POOL_HASH, names::POOL_HASH_VERSION].contains(&key.as_str()));
            (pool.metadata.uid.clone(), pool.metadata.generation, annotations)
        };
        if change.old.as_deref().map(identity) != change.new.as_deref().map(identity) {
            mappers::claims_for_pool(&self.cx.state, &change.key.name)
                .into_iter()
                .for_each(|claim| self.claims.add(claim));
            self.on_prices();
            self.cx.decision_wanted.store(true, Ordering::Relaxed);
        }
    }

    fn on_class(&self, class: &NodeClassRef) {
        let state = &self.cx.state;
        self.classes.add(class.clone());
        mappers::pools_for_class(state, class).into_iter().for_each(|pool| self.pools.add(pool));
        mappers::claims_for_class(state, class).into_iter().for_each(|claim| self.claims.add(claim));
        self.on_prices();
    }

    fn on_attachment(&self, change: &Change<VolumeAttachment>) {
        for attachment in change.both().filter(|_| change.new.is_none()) {
            mappers::claims_for_node_name(&self.cx.state, &attachment.node_name)
                .into_iter()
                .for_each(|claim| self.claims.add(claim));
            self.nodes.add(ObjectKey::global(attachment.node_name.clone()));
        }
    }
}

/// Whether a node without a hold has just become ready or lost a taint, and so may be about to take pods.
fn is_opening_unheld(old: &NodeRecord, new: &NodeRecord) -> bool {
    new.is_registered()
        && !old.is_initialized()
        && !old.has_taint(names::HOLD_TAINT)
        && new.is_ready
        && (!old.is_ready || new.taints.len() < old.taints.len())
}
