//! A provider with no shortage, and the life of each claim from its launch to its end.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::workloads::Workloads;
use super::world::World;
use crate::api::builtin::PodRecord;
use crate::api::custom::NodeClaim;
use crate::api::custom::conditions::{self, Verdict};
use crate::api::names;
use crate::decide::claims;
use crate::decide::made_up::Machine;
use crate::decide::steering::hold;
use crate::decide::steering::wave::{Progress, Wave};
use crate::model::{Name, ObjectKey, Pool, Price, after, keys};
use crate::planner::Launch;
use crate::state::Field;

/// How long a machine is still paid for after its claim was deleted.
const SHUTDOWN: Duration = Duration::from_secs(2);
/// The start or the end of a commitment reaches the invoice within this time.
const COMMITMENT_CHECK: Duration = Duration::from_mins(1);

pub struct Machines {
    boot: Duration,
    /// By claim.
    prices: BTreeMap<Name, Price>,
    booting: VecDeque<(Timestamp, Machine)>,
    stopping: VecDeque<(Timestamp, Name)>,
    wave: Option<Wave>,
    /// The invoice for an hour, and until when it holds if no machine comes or goes.
    invoice: Option<(f64, Timestamp)>,
}

pub fn christen(world: &mut World<'_>, claim: &mut NodeClaim) {
    let suffix = world.next_suffix();
    claim.metadata.name = Some(claims::name_in(claim.pool_name().unwrap_or_default(), &suffix));
}

impl Machines {
    /// Takes over the nodes that run. Those that are starting or leaving are taken as gone.
    pub fn adopt(world: &mut World<'_>, boot: Duration) -> Self {
        let (prices, booting, stopping, wave, invoice) = Default::default();
        let mut own = Self { boot, prices, booting, stopping, wave, invoice };
        for claim in world.state.claims.all() {
            let node = world.state.node_of(&claim).ok();
            if claim.is_deleting() || node.is_none_or(|node| !node.is_initialized() || node.deleted.is_some()) {
                own.remove(world, claim.name());
            }
        }
        let fleet = world.decider.fleet(&world.decider.view());
        own.prices = fleet.into_iter().filter_map(|node| Some((node.claim?, node.price.unwrap_or_default()))).collect();
        own
    }

    pub fn count(&self) -> usize {
        self.prices.len()
    }

    pub fn price(&self) -> Price {
        self.prices.values().copied().sum()
    }

    pub fn invoice(&mut self, world: &World<'_>) -> f64 {
        let known = self.invoice.filter(|(_, until)| world.now() < *until);
        let capacity = world.decider.capacity();
        let amount =
            || if capacity.pricer().is_list_price() { self.price().as_f64() } else { capacity.bill().ledger.invoice() };
        let known = known.unwrap_or_else(|| (amount(), after(world.now(), COMMITMENT_CHECK)));
        self.invoice.insert(known).0
    }

    pub fn is_starting(&self) -> bool {
        !self.booting.is_empty() || self.wave.is_some()
    }

    pub fn launch(&mut self, world: &mut World<'_>, mut claim: NodeClaim, launch: &Launch, pools: &[Pool]) {
        claim.metadata.creation_timestamp = Some(Time(world.now()));
        let Some(machine) = Machine::launch(claim, launch, pools) else { return };
        world.tally.launches += 1;
        self.invoice = None;
        self.prices.insert(machine.node.name.clone(), launch.offering.price);
        world.state.claims.insert(machine.node.key(), machine.claim.clone());
        self.booting.push_back((after(world.now(), self.boot), machine));
    }

    pub fn delete(&mut self, world: &mut World<'_>, workloads: &mut Workloads, name: &str) {
        let Some(claim) = world.state.claims.named(name).filter(|claim| !claim.is_deleting()) else { return };
        let pods = world.state.nodes_of(&claim).into_iter().flat_map(|node| world.state.pods_on(&node.name));
        pods.filter(|pod| pod.is_movable()).collect_vec().iter().for_each(|pod| workloads.delete(world, pod));
        let mut claim = Arc::unwrap_or_clone(claim);
        claim.metadata.deletion_timestamp = Some(Time(world.now()));
        world.state.claims.insert(ObjectKey::global(name), claim);
        self.booting.retain(|(_, machine)| *machine.node.name != *name);
        self.stopping.push_back((after(world.now(), SHUTDOWN), name.into()));
        world.is_plan_wanted = true;
        world.note_nodes();
    }

    fn remove(&mut self, world: &mut World<'_>, name: &str) {
        let nodes = world.state.claims.named(name).map(|claim| world.state.nodes_of(&claim));
        nodes.iter().flatten().for_each(|node| world.remove_node(&node.name));
        world.state.claims.discard(ObjectKey::global(name));
        world.pod_events.seen.lock().remove(&ObjectKey::global(name));
        self.prices.remove(name);
        self.invoice = None;
    }

    pub fn run(&mut self, world: &mut World<'_>) {
        let now = world.now();
        while let Some((_, name)) = self.stopping.pop_front_if(|(due, _)| *due <= now) {
            self.remove(world, &name);
        }
        while let Some((_, mut machine)) = self.booting.pop_front_if(|(due, _)| *due <= now) {
            let (node, name) = (&mut machine.node, Name::from(machine.claim.name()));
            let hold = hold::for_node(world.state, &machine.claim, &name, &node.labels, now);
            let is_held = hold.is_some();
            node.taints.extend(hold);
            (node.created, node.labels) = (now, node.labels.filtered(|key| key != keys::INITIALIZED));
            machine.join(world.state);
            if !is_held {
                initialize(world, &name);
            }
        }
        self.steer(world);
    }

    fn steer(&mut self, world: &mut World<'_>) {
        let held = world.state.nodes.keys_by(&Field::Held).into_iter().map(|key| key.name).collect_vec();
        if held.is_empty() {
            return self.wave = None;
        }
        let progress = Progress::of(world.state, &held, world.assignments.lock().len(), false);
        if !self.wave.get_or_insert_with(|| Wave::new(world.now())).closes(progress, world.now()) {
            return;
        }
        self.wave = None;
        // A replica that is let onto one held node lands there, as a nominee does.
        let let_in = world.decider.tolerations(&world.assignments, &held);
        for (pod, node) in world.decider.nominations(&world.assignments, &held).into_iter().chain(let_in) {
            let Some(pod) = world.state.pods.get(&pod) else { continue };
            world.put_pod(PodRecord { nominated_node: Some(node), ..Arc::unwrap_or_clone(pod) });
        }
        held.iter().for_each(|name| initialize(world, name));
    }
}

fn initialize(world: &mut World<'_>, name: &Name) {
    let Some((node, claim)) = world.state.nodes.named(name).zip(world.state.claims.named(name)) else { return };
    let (mut node, mut claim) = (Arc::unwrap_or_clone(node), Arc::unwrap_or_clone(claim));
    node.taints.retain(|taint| *taint.key != *names::HOLD_TAINT);
    node.labels.insert(keys::INITIALIZED, "true");
    let status = claim.status.get_or_insert_default();
    status.conditions.set(conditions::INITIALIZED, Verdict::True, &claim.metadata, world.now());
    world.state.claims.insert(node.key(), claim);
    world.put_node(node);
}
