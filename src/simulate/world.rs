//! The simulated API server. Each change is reported to those who would see it through a watch.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::outcome::Tally;
use crate::api::builtin::{NodeRecord, PodRecord};
use crate::api::custom::Taint;
use crate::decide::disruption::quiet::PodEvents;
use crate::decide::made_up;
use crate::decide::{Decider, PodAssignments};
use crate::model::{Name, ObjectKey, between};
use crate::state::State;

pub struct World<'a> {
    /// Its time is the world's.
    pub decider: Decider<'a>,
    pub state: &'a State,
    pub assignments: Mutex<PodAssignments>,
    pub pod_events: PodEvents,
    pub tally: Tally,
    /// It rises with every change of a pod or a node.
    pub version: u64,
    /// It rises with every change that could give a refused pod a node.
    pub room_version: u64,
    /// It rises with every change of a node, but for those in `retainted`.
    pub node_version: u64,
    /// The nodes whose taints alone have changed since the scheduler last looked.
    pub retainted: BTreeSet<Name>,
    /// The API paths of the owners whose pods have changed since their controllers last looked.
    pub stirred: BTreeSet<Name>,
    /// The pods that have left a node since the scheduler last looked.
    pub departed: Vec<Arc<PodRecord>>,
    /// Whether something has happened that starts a batch.
    pub is_plan_wanted: bool,
    serial: u64,
}

impl<'a> World<'a> {
    pub fn new(decider: Decider<'a>) -> Self {
        Self {
            decider,
            state: decider.state,
            assignments: Mutex::default(),
            pod_events: PodEvents::default(),
            tally: Tally::default(),
            version: 1,
            room_version: 1,
            node_version: 1,
            retainted: BTreeSet::new(),
            stirred: BTreeSet::new(),
            departed: Vec::new(),
            is_plan_wanted: true,
            serial: 0,
        }
    }

    pub fn now(&self) -> Timestamp {
        self.decider.now
    }

    /// Suffixes sort by age, and no generated name of Kubernetes has one like them.
    pub fn next_suffix(&mut self) -> String {
        self.serial += 1;
        format!("sim{:08}", self.serial)
    }

    pub fn put_pod(&mut self, pod: PodRecord) {
        self.note_pod(self.state.pods.get(pod.key()).as_deref(), Some(&pod));
        self.state.pods.insert(pod.key().clone(), pod);
    }

    pub fn remove_pod(&mut self, pod: &Arc<PodRecord>) {
        self.note_pod(Some(pod), None);
        self.state.pods.discard(pod.key().clone());
        made_up::free_devices(self.state, &mut PodRecord::clone(pod));
        if pod.node_name.is_some() {
            self.departed.push(pod.clone());
        }
    }

    fn note_pod(&mut self, old: Option<&PodRecord>, new: Option<&PodRecord>) {
        let (Some(pod), now) = (new.or(old), self.now()) else { return };
        let changes = |property: fn(&PodRecord) -> bool| (old.is_some_and(property), new.is_some_and(property));
        self.version += 1;
        self.stirred.insert(pod.owner_path.clone());
        self.pod_events.note(self.state, old, new, now);
        self.pod_events.churn.lock().note_pod(self.state, old, new, now);
        if matches!(changes(PodRecord::is_movable), (true, false) | (false, true)) {
            self.room_version += 1;
        }
        if changes(PodRecord::is_waiting) == (true, false) {
            self.tally.waits.push(between(pod.created, now));
        }
        match changes(PodRecord::is_unschedulable) {
            (false, true) => self.is_plan_wanted = true,
            (true, false) => self.assignments.lock().note_landing(pod.key(), now),
            _ => {}
        }
    }

    pub fn put_node(&mut self, node: NodeRecord) {
        self.state.nodes.insert(node.key(), node);
        self.note_nodes();
    }

    pub fn set_taints(&mut self, node: Arc<NodeRecord>, taints: Vec<Taint>) {
        self.retainted.insert(node.name.clone());
        self.state.nodes.insert(node.key(), NodeRecord { taints, ..Arc::unwrap_or_clone(node) });
        self.version += 1;
        self.room_version += 1;
    }

    pub fn remove_node(&mut self, name: &Name) {
        self.state.pods_on(name).iter().for_each(|pod| self.remove_pod(pod));
        made_up::remove_node(self.state, name);
        self.state.csi_nodes.discard(ObjectKey::global(name.clone()));
        self.note_nodes();
    }

    pub fn note_nodes(&mut self) {
        self.version += 1;
        self.room_version += 1;
        self.node_version += 1;
    }
}
