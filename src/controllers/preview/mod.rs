//! What the operator would do with a state, found with its own survey, census and planner. Nothing here writes.
//!
//! The commands and shadow mode share it. It blocks, so it must not run on an async thread.

mod edits;
mod fleet;
mod node;
mod pod;
mod projection;
mod vetting;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use itertools::Itertools;
use jiff::Timestamp;
use tokio::runtime::Handle;

pub use self::edits::{Drift, Edits};
pub use self::fleet::{NodeView, total_price};
pub use self::node::BudgetView;
pub use self::pod::{Fate, PodStory, PoolVerdict};
pub use self::projection::{Projection, Scope, Step};
use self::vetting::Vetted;
use super::disruption::blockers::Blocker;
use super::disruption::{Census, Recollection};
use super::inventory::Inventory;
use super::provisioning::Ledger;
use super::survey::{Demand, Policies, Survey};
use crate::model::{Name, Snapshot};
use crate::planner::disruption::{self, Decision};
use crate::planner::{self, Plan};
use crate::policy::{Consent, Engine, PolicyError};
use crate::state::State;

#[derive(Clone, Copy)]
pub struct Preview<'a> {
    pub state: &'a State,
    pub inventory: &'a Inventory,
    pub policies: Policies,
    pub now: Timestamp,
    pub policy: Option<&'a Consultation<'a>>,
}

/// A policy engine, and what has gone wrong with it so far.
pub struct Consultation<'a> {
    engine: &'a Engine,
    runtime: Handle,
    /// After one failure, it is asked nothing more.
    pub failure: RefCell<Option<PolicyError>>,
    /// The objections that were not enforced.
    pub waived: RefCell<BTreeSet<String>>,
}

impl<'a> Consultation<'a> {
    pub fn new(engine: &'a Engine, runtime: Handle) -> Self {
        Self { engine, runtime, failure: RefCell::default(), waived: RefCell::default() }
    }
}

pub struct Purchase {
    pub plan: Plan,
    /// One for each launch.
    pub consents: Vec<Consent>,
    /// The planner's time for the last attempt.
    pub took: Duration,
}

impl Preview<'_> {
    pub fn survey(self) -> Survey {
        let mut survey = Survey::take(self.state, self.inventory, self.policies, Demand::Waiting, self.now);
        let mut ledger = Ledger::default();
        ledger.recover(&self.state.claims.all());
        ledger.recall(&mut survey);
        survey
    }

    /// The snapshot's pools learn what the policy denies.
    pub fn plan(self, snapshot: &mut Snapshot) -> Purchase {
        loop {
            let start = Instant::now();
            let mut plan = planner::plan(snapshot);
            let took = start.elapsed();
            if let Vetted::Allowed(consents) = self.vet(plan.launches.iter_mut().collect(), snapshot) {
                return Purchase { plan, consents, took };
            }
        }
    }

    pub fn census(self, survey: &mut Survey) -> Census {
        Census::take(self.state, self.inventory, self.policies, &Recollection::default(), survey, self.now)
    }

    /// Nodes whose replacement the policy does not allow become blocked ones of the census.
    pub fn decide(self, snapshot: &mut Snapshot, census: &mut Census) -> Decision {
        loop {
            let mut decision = disruption::decide(snapshot, &census.fleet);
            let owners =
                decision.moves.iter().flat_map(|each| each.launches.iter().map(|_| each.sources.clone())).collect_vec();
            match self.vet(decision.moves.iter_mut().flat_map(|each| &mut each.launches).collect(), snapshot) {
                Vetted::Allowed(_) => return decision,
                Vetted::Learned => {}
                Vetted::Refused(refusals) => {
                    for (node, why) in
                        refusals.iter().flat_map(|(at, why)| owners[*at].iter().map(move |node| (node, why)))
                    {
                        census.fleet.candidates.retain(|candidate| snapshot.nodes[candidate.node].name != *node);
                        census
                            .blocked
                            .extend(census.claims.remove(node).map(|claim| (claim, Blocker::Policy(why.to_string()))));
                    }
                }
            }
        }
    }

    /// By node, why it stays, for those that were looked at.
    pub fn kept(self, census: &Census, decision: &Decision) -> Vec<(Name, String)> {
        let blocked = census.blocked.iter().filter_map(|(claim, blocker)| {
            Some((self.state.nodes_of(claim).first()?.name.clone(), blocker.to_string()))
        });
        blocked.chain(decision.kept.iter().map(|(node, keep)| (node.clone(), keep.to_string()))).sorted().collect()
    }
}
