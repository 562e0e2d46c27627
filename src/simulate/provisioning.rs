//! The provisioner, with batches as its default flags close them.

use std::time::Duration;

use jiff::Timestamp;

use super::machines::{self, Machines};
use super::world::World;
use crate::api::custom::ProvisioningRequest;
use crate::api::key_of;
use crate::decide::{Assignment, Buying, claims};
use crate::model::after;
use crate::state::Field;

const LONGEST_BATCH: Duration = Duration::from_secs(10);
/// Pods that wait although no node is starting are planned for this often.
const PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Provisioner {
    batch_since: Option<Timestamp>,
    last: Timestamp,
    /// The world's version at the last plan, if a plan would only repeat that one until something changes.
    settled_at: Option<u64>,
    /// When the next pod has waited long enough for room.
    recheck: Option<Timestamp>,
    /// Whether planned pods have landed since the last plan. The others are planned again once that is over.
    has_landed: bool,
}

impl Provisioner {
    /// A batch closes after a second without news.
    pub fn run(&mut self, world: &mut World<'_>, machines: &mut Machines) {
        let (now, has_news) = (world.now(), std::mem::take(&mut world.is_plan_wanted));
        let is_room_wanted = world.decider.is_room_wanted();
        if !world.state.pods.has(&Field::Waiting) && !is_room_wanted {
            return (self.batch_since, self.has_landed) = (None, false);
        }
        if has_news {
            self.batch_since.get_or_insert(now);
        }
        let is_landing = world.assignments.lock().is_landing(now);
        self.has_landed |= is_landing;
        let is_due = match self.batch_since {
            Some(since) => !has_news || now >= after(since, LONGEST_BATCH),
            None if self.has_landed && !is_landing => true,
            None => now >= after(self.last, PERIOD) && self.settled_at != Some(world.room_version),
        };
        if !is_due && self.recheck.is_none_or(|time| now < time) {
            return;
        }
        let (view, plan) = world.decider.provision(&world.assignments, Buying::Allowed(&world.pod_events.churn));
        for launch in &plan.launches {
            let Some(pool) = world.state.pools.named(&launch.pool) else { continue };
            let mut claim = claims::for_launch(launch, &pool);
            machines::christen(world, &mut claim);
            for pod in &launch.node.pods {
                world.assignments.lock().assign(&pod.key, Assignment::Bought(claim.name().into()), now);
            }
            machines.launch(world, claim, launch, &view.snapshot.pools);
        }
        for (request, status) in world.decider.request_statuses(&view, &plan) {
            let request = ProvisioningRequest { status: Some(status), ..ProvisioningRequest::clone(&request) };
            world.state.provisioning_requests.insert(key_of(&request.metadata), request);
        }
        let is_settled = !is_room_wanted && view.snapshot.pending.iter().all(|pending| pending.may_buy);
        let (settled_at, recheck) =
            (is_settled.then_some(world.room_version), view.awaiting_room.values().min().copied());
        *self = Self { batch_since: None, last: now, settled_at, recheck, has_landed: false };
    }
}
