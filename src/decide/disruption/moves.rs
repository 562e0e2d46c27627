//! The moves under way, and the memory of those that were undone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::workloads::Workloads;
use crate::api::custom::NodeClaim;
use crate::decide::snapshot::ClusterView;
use crate::model::{Backoff, Cooldowns, Name, ObjectKey, Pod, Reason};
use crate::planner::disruption::placeholder;
use crate::state::State;

const RESTS: Backoff = Backoff(Duration::from_secs(30), Duration::from_mins(30));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Its nodes are tainted, binds in flight settle, and replacements start. It can still be undone without a trace.
    Preparing,
    Committed,
    /// A pod has been evicted.
    Evicting,
}

#[derive(Clone)]
pub struct Source {
    pub claim: Arc<NodeClaim>,
    pub node: Name,
    /// Since when one of its pods has had nowhere to go, and which.
    pub stranded: Option<(Timestamp, Arc<Pod>)>,
    /// What its drain waits for.
    pub obstacle: Option<String>,
}

#[derive(Clone)]
pub struct Move {
    pub reason: Reason,
    pub phase: Phase,
    pub sources: Vec<Source>,
    /// The names of their claims.
    pub replacements: Vec<Name>,
    /// Whether its claims are deleted with the pods still there, and provisioning buys the replacements.
    pub terminates_first: bool,
    /// When it started, or last came a step further.
    pub progressed: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    Node(Name),
    Claim(Name),
}

impl Destination {
    pub fn node(&self, state: &State) -> Option<Name> {
        match self {
            Self::Node(name) => Some(name.clone()),
            Self::Claim(name) => Some(state.node_of(&*state.claims.named(name)?).ok()?.name.clone()),
        }
    }
}

/// A pod that has to leave a source.
#[derive(Clone)]
pub struct PodMove {
    pub pod: Arc<Pod>,
    pub from: Name,
    pub to: Option<Destination>,
}

/// Which nodes of an undone move rest before they are tried again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    OneNode,
    WholeMove,
}

#[derive(Clone)]
pub struct Moves {
    pub underway: Vec<Move>,
    /// The pods to move, in order.
    pub pod_moves: Vec<PodMove>,
    /// The nodes that successors should stay off, beside the destinations.
    pub shunned: HashSet<Name>,
    /// The one destination that they should go to now.
    pub open: Option<Name>,
    /// When a node last left a move.
    pub last_ended: Option<Timestamp>,
    /// The claims whose move was undone, with the reason.
    pub rests: Cooldowns<Name, String>,
    pub workloads: Workloads,
    /// [`Candidates::unquiet_since`](super::Candidates::unquiet_since) of the last decision.
    pub unquiet_since: HashMap<Name, Timestamp>,
}

impl Default for Moves {
    fn default() -> Self {
        let (underway, pod_moves, shunned, open, last_ended, workloads, unquiet_since) = Default::default();
        Self {
            underway,
            pod_moves,
            shunned,
            open,
            last_ended,
            rests: Cooldowns::remembering(Duration::from_hours(24)),
            workloads,
            unquiet_since,
        }
    }
}

impl Moves {
    pub fn sources(&self) -> impl Iterator<Item = (&Move, &Source)> {
        self.underway.iter().flat_map(|each| each.sources.iter().map(move |source| (each, source)))
    }

    /// The pods that are planned to leave a node.
    pub fn leaving(&self, node: &str) -> HashSet<&ObjectKey> {
        self.pod_moves.iter().filter(|pod_move| *pod_move.from == *node).map(|pod_move| &pod_move.pod.key).collect()
    }

    /// [`PodAssignments::reserved`](crate::decide::PodAssignments::reserved).
    pub fn reservations(&self) -> Vec<(Name, Arc<Pod>)> {
        let reserved = self.pod_moves.iter().filter_map(|pod_move| match &pod_move.to {
            Some(Destination::Claim(claim)) => Some((claim.clone(), placeholder(&pod_move.pod))),
            _ => None,
        });
        reserved.collect()
    }

    /// Takes a node out of its move, and ends the move if that was the last.
    pub fn forget(&mut self, node: &str, now: Timestamp) {
        self.underway.iter_mut().for_each(|each| each.sources.retain(|source| *source.node != *node));
        self.underway.retain(|each| !each.sources.is_empty());
        self.pod_moves.retain(|pod_move| *pod_move.from != *node);
        self.last_ended = Some(now);
    }

    /// Lets a node stay. Until a pod has been evicted, all nodes of its move stay with it.
    /// Returns the move as it was, and the claims that stay.
    pub fn undo(&mut self, node: &str, blame: Blame, why: &str, now: Timestamp) -> Option<(Move, Vec<Arc<NodeClaim>>)> {
        let undone = self.sources().find(|(_, source)| *source.node == *node)?.0.clone();
        let mut spared = Vec::new();
        for source in undone.sources.iter().filter(|source| undone.phase != Phase::Evicting || *source.node == *node) {
            if blame == Blame::WholeMove || *source.node == *node {
                self.rests.start(source.claim.name().into(), why.to_owned(), RESTS, now);
            }
            self.forget(&source.node, now);
            spared.push(source.claim.clone());
        }
        Some((undone, spared))
    }

    /// Forgets the sources that something else has removed.
    pub fn forget_removed(&mut self, state: &State, now: Timestamp) {
        let is_gone = |source: &Source| {
            let claim = state.claims.named(source.claim.name());
            claim.is_none_or(|claim| claim.is_deleting() || claim.metadata.uid != source.claim.metadata.uid)
                || state.nodes.named(&source.node).is_none()
        };
        let gone = self.sources().filter(|(_, source)| is_gone(source)).map(|(_, source)| source.node.clone());
        gone.collect_vec().iter().for_each(|node| self.forget(node, now));
    }
}

/// The index of each node of a view, by its name and by its claim's.
pub struct NodeIndex(FxHashMap<Destination, usize>);

impl NodeIndex {
    pub fn of(view: &ClusterView) -> Self {
        let nodes = view.snapshot.nodes.iter().enumerate().map(|(at, node)| (Destination::Node(node.name.clone()), at));
        Self(nodes.chain(view.claims.iter().map(|(name, at)| (Destination::Claim(name.clone()), *at))).collect())
    }

    pub fn node(&self, name: &Name) -> Option<usize> {
        self.0.get(&Destination::Node(name.clone())).copied()
    }

    pub fn end_of(&self, pod_move: &PodMove) -> Option<usize> {
        self.0.get(pod_move.to.as_ref()?).copied()
    }

    /// Keeps the room at the end of a pod move from being given away.
    pub fn reserve(&self, view: &mut ClusterView, pod_move: &PodMove) {
        self.end_of(pod_move)
            .into_iter()
            .for_each(|node| view.snapshot.nodes[node].pods.push(placeholder(&pod_move.pod)));
    }
}
