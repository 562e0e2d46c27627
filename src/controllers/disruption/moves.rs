//! The moves under way, and the memory of those that were undone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::api::custom::NodeClaim;
use crate::controllers::Context;
use crate::controllers::survey::Survey;
use crate::model::{Name, ObjectKey, Pod, Reason};
use crate::planner::disruption::placeholder;
use crate::state::State;

const FIRST_REST: Duration = Duration::from_secs(30);
const LONGEST_REST: Duration = Duration::from_mins(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Its nodes are tainted, binds in flight settle, and replacements start. It can still be undone without a trace.
    Preparing,
    Committed,
    /// A pod has been evicted.
    Evicting,
}

pub struct Source {
    pub claim: Arc<NodeClaim>,
    pub node: Name,
    /// Since when one of its pods has had nowhere to go, and which.
    pub stranded: Option<(Instant, Arc<Pod>)>,
    /// What its drain waits for.
    pub obstacle: Option<String>,
}

pub struct Move {
    pub reason: Reason,
    pub phase: Phase,
    pub sources: Vec<Source>,
    /// The names of their claims.
    pub replacements: Vec<Name>,
    /// When it started, or last came a step further.
    pub progressed: Instant,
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
pub struct Trip {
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

/// A claim whose move was undone.
pub struct Rest {
    pub why: String,
    pub until: Instant,
    length: Duration,
}

#[derive(Default)]
pub struct Moves {
    pub underway: Vec<Move>,
    /// In the order in which they are to be made.
    pub trips: Vec<Trip>,
    /// The nodes that successors should stay off, beside the destinations.
    pub shunned: HashSet<Name>,
    /// The one destination that they should go to now.
    pub open: Option<Name>,
    /// When a node last left a move.
    pub last_ended: Option<Instant>,
    /// By claim.
    pub rests: HashMap<Name, Rest>,
    /// Carried from one census to the next.
    pub unquiet_since: HashMap<Name, Timestamp>,
}

impl Moves {
    pub fn sources(&self) -> impl Iterator<Item = (&Move, &Source)> {
        self.underway.iter().flat_map(|each| each.sources.iter().map(move |source| (each, source)))
    }

    /// The pods that are planned to leave a node.
    pub fn leaving(&self, node: &str) -> HashSet<&ObjectKey> {
        self.trips.iter().filter(|trip| *trip.from == *node).map(|trip| &trip.pod.key).collect()
    }

    /// Takes a node out of its move, and ends the move if that was the last.
    pub fn forget(&mut self, node: &str) {
        self.underway.iter_mut().for_each(|each| each.sources.retain(|source| *source.node != *node));
        self.underway.retain(|each| !each.sources.is_empty());
        self.trips.retain(|trip| *trip.from != *node);
        self.last_ended = Some(Instant::now());
    }

    /// Lets a node stay. Until a pod has been evicted, all nodes of its move stay with it.
    pub fn undo(&mut self, cx: &Context, node: &str, blame: Blame, why: &str) {
        let Some((undone, _)) = self.sources().find(|(_, source)| *source.node == *node) else { return };
        let is_spared = |source: &&Source| undone.phase != Phase::Evicting || *source.node == *node;
        let spared: Vec<_> =
            undone.sources.iter().filter(is_spared).map(|s| (s.claim.clone(), s.node.clone())).collect();
        cx.metrics.disruption.failed(undone.reason, undone.sources.len(), !undone.replacements.is_empty());
        for (claim, name) in spared {
            tracing::info!(nodeclaim = claim.name(), why, "undid a move");
            cx.events.warning(&*claim, "DisruptionUndone", format_args!("The node stays, since {why}"));
            if blame == Blame::WholeMove || *name == *node {
                let length =
                    self.rests.get(claim.name()).map_or(FIRST_REST, |last| (last.length * 2).min(LONGEST_REST));
                self.rests
                    .insert(claim.name().into(), Rest { why: why.to_owned(), until: Instant::now() + length, length });
            }
            self.forget(&name);
        }
    }
}

/// The index of each node of a survey, by its name and by its claim's.
pub struct Atlas(HashMap<Destination, usize>);

impl Atlas {
    pub fn of(survey: &Survey) -> Self {
        let nodes =
            survey.snapshot.nodes.iter().enumerate().map(|(at, node)| (Destination::Node(node.name.clone()), at));
        Self(nodes.chain(survey.claims.iter().map(|(name, at)| (Destination::Claim(name.clone()), *at))).collect())
    }

    pub fn node(&self, name: &Name) -> Option<usize> {
        self.0.get(&Destination::Node(name.clone())).copied()
    }

    pub fn end_of(&self, trip: &Trip) -> Option<usize> {
        self.0.get(trip.to.as_ref()?).copied()
    }

    /// Keeps the room at the end of a trip from being given away.
    pub fn reserve(&self, survey: &mut Survey, trip: &Trip) {
        self.end_of(trip).into_iter().for_each(|node| survey.snapshot.nodes[node].pods.push(placeholder(&trip.pod)));
    }
}
