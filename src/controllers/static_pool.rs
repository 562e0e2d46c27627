//! Keeps a static pool at `spec.replicas` claims.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::claim_writer::ClaimWriter;
use super::disruption::Notices;
use crate::api::custom::NodeClaim;
use crate::capacity::Capacity;
use crate::decide::{claims, static_pool};
use crate::model::ObjectKey;
use crate::runtime::{Action, Events, Instruments, Outcome, Queue, Task, WriteError, leak};
use crate::state::mappers;

const RETRY: Duration = Duration::from_secs(5);
const RECOUNT: Duration = Duration::from_secs(1);

pub struct StaticPoolController {
    pub capacity: Capacity<'static>,
    pub claims: ClaimWriter,
    pub events: &'static Events,
    pub notices: &'static Mutex<Notices>,
}

impl StaticPoolController {
    pub fn start(&'static self, instruments: &'static Instruments) -> Task {
        let (state, queue): (_, &Queue) = (self.capacity.state, leak(Queue::default()));
        state.pools.on_each(|change| queue.add(change.key.clone()));
        state.claims.on_change(|change| {
            if change.old.as_deref().map(NodeClaim::is_deleting) != change.new.as_deref().map(NodeClaim::is_deleting) {
                queue.add_all(change.both().filter_map(mappers::pool_for_claim));
            }
        });
        queue.serve("static", 4, instruments, |key| self.reconcile(key))
    }

    async fn reconcile(&self, key: ObjectKey) -> Outcome {
        let capacity @ Capacity { state, inventory, now } = self.capacity.at(Timestamp::now());
        let pool = state.pools.get(&key).filter(|pool| pool.is_static() && pool.metadata.deletion_timestamp.is_none());
        let Some(pool) = pool.filter(|pool| inventory.gates.static_capacity && inventory.serves(pool.class_ref()))
        else {
            return Ok(Action::AWAIT_CHANGE);
        };
        let resize = || {
            // Under this lock, a move neither starts nor ends between the two counts.
            let (notices, members) = (self.notices.lock(), static_pool::members(state, &pool));
            let moving = members.iter().filter(|claim| notices.moving.contains_key(claim.name())).count();
            drop(notices);
            (moving, static_pool::resize(state, &pool, members, moving, now))
        };
        let (moving, (missing, surplus)) = resize();
        if !state.is_synced() || (missing > 0 && capacity.pool(&pool).is_err()) {
            return Ok(Action::requeue(RETRY));
        }
        for _ in 0..missing {
            let warn = |error: &WriteError| {
                self.events.warning(&*pool, "FailedCreate", format!("Cannot create a NodeClaim: {error}"))
            };
            self.claims.create(&claims::from_template(&pool), "provisioned").await.inspect_err(warn)?;
        }
        if surplus.is_empty() {
            return Ok(if moving > 0 { Action::requeue(RETRY) } else { Action::AWAIT_CHANGE });
        }
        // The watches may not yet show a pod or a protection that came just before the pool shrank.
        for node in surplus.iter().flat_map(|claim| state.nodes_of(claim)).collect_vec() {
            self.claims.writer.read(&state.nodes, &node.key()).await?;
            self.claims.writer.read_pods_on(&state.pods, &node.name).await?;
        }
        let (_, (_, confirmed)) = resize();
        for claim in confirmed.iter().filter(|claim| surplus.iter().any(|read| read.name() == claim.name())) {
            self.claims.delete(claim, "deprovisioned", "its static pool has more nodes than replicas").await?;
        }
        Ok(Action::requeue(RECOUNT))
    }
}
