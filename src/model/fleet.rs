//! What a decision about removing nodes depends on, beside the snapshot.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Allowance, Name, Pod, Price, Reason};

/// How far a node may be consolidated now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Consolidation {
    #[default]
    No,
    IfEmpty,
    /// The node becomes consolidatable so soon that pods which are moved there might have to move again.
    Soon,
    Yes,
}

/// A node that nothing protects from disruption.
#[derive(Clone, Debug, Default)]
pub struct Candidate {
    /// An index into the snapshot's nodes.
    pub node: usize,
    /// An index into [`Fleet::terms`].
    pub terms: usize,
    /// The price is unknown if the catalog does not have the node's offering.
    pub price: Option<Price>,
    /// The successors of the pods that would need another node, under those pods' names.
    pub movers: Vec<Arc<Pod>>,
    /// What removing the node disturbs: one for the node, and about one for each pod.
    pub disruption_cost: f64,
    /// For each of those pods that a PodDisruptionBudget covers, an index into [`Fleet::eviction_room`].
    pub budgets: Vec<usize>,
    pub consolidation: Consolidation,
    pub drifted_since: Option<Timestamp>,
    /// In a static pool, the index of the snapshot's node that stands for its replacement.
    pub successor: Option<usize>,
}

impl Candidate {
    pub fn is_for_any(&self) -> bool {
        Reason::ALL.into_iter().any(|reason| self.is_for(reason))
    }

    /// Whether the node may go for this reason. A node counts as empty if its pods declare that evicting them costs nothing.
    pub fn is_for(&self, reason: Reason) -> bool {
        match reason {
            Reason::Empty => {
                self.disruption_cost <= 1.0 && matches!(self.consolidation, Consolidation::IfEmpty | Consolidation::Yes)
            }
            Reason::Drifted => self.drifted_since.is_some(),
            Reason::Underutilized => self.disruption_cost > 1.0 && self.consolidation == Consolidation::Yes,
        }
    }
}

/// The terms on which one pool's nodes may go.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub pool: Name,
    pub allowance: Allowance,
    /// What a move must save each hour for each unit of disruption cost.
    pub saving_per_cost: f64,
    /// What the pool costs each hour for each unit of its disruption cost.
    pub price_per_cost: f64,
    /// The time for which a replacement and its source are both paid, as a share of the time that the move is likely to last.
    pub overlap: f64,
    pub node_cost: Price,
}

impl Terms {
    /// What removing the node must save each hour.
    pub fn required_saving(&self, candidate: &Candidate) -> f64 {
        candidate.disruption_cost * self.saving_per_cost
    }
}

#[derive(Clone, Debug, Default)]
pub struct Fleet {
    pub candidates: Vec<Candidate>,
    pub terms: Vec<Terms>,
    /// By PodDisruptionBudget, how many more of its pods moves may take on. It is negative while they have more than enough.
    pub eviction_room: Vec<i64>,
    pub spot_to_spot: bool,
    /// Whether a consolidation may buy only one node, as in Karpenter.
    pub buys_one_at_most: bool,
    /// A search that is too long for one decision starts at this offset, so that successive decisions cover it all.
    pub turn: usize,
}
