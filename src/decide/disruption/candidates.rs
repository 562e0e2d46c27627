//! Finds the nodes that may go, and the terms on which they may.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;

use super::allowance::allowance;
use super::blockers::{self, Blocker};
use super::moves::{Moves, NodeIndex};
use super::quiet::{self, PodEvents};
use super::{pacing, payback, removal_limits, successor};
use crate::api::builtin::{NodeRecord, Owner, PodRecord};
use crate::api::custom::{ConsolidationPolicy, NodeClaim, NodePool, conditions};
use crate::api::names;
use crate::capacity::Prices;
use crate::decide::{drain, static_pool};

use crate::decide::decider::Decider;
use crate::decide::on_demand_share::OnDemandReplicas;
use crate::decide::snapshot::{ClusterView, Successors};
use crate::model::{Candidate, Consolidation, Fleet, Name, Price, Reason, Terms, after, keys};

/// The threshold of the policy `Balanced`.
const BALANCED: f64 = 0.5;

/// How far ahead a decision looks for nodes that will be consolidatable.
const SOON: Duration = Duration::from_mins(2);
/// Where pods change this often in an hour, some node is always nearly quiet, and moves that waited for it would never start.
const BRISK_TURNOVER: f64 = 1.0;
/// By how much a node must pass the threshold before its scale-downs are given up for a move.
const RIPE: f64 = 1.6;

#[derive(Default)]
pub struct Candidates {
    pub fleet: Fleet,
    /// By node, the claim of each candidate.
    pub claims: HashMap<Name, Arc<NodeClaim>>,
    /// The nodes that would be candidates.
    pub blocked: Vec<(Arc<NodeClaim>, Blocker)>,
    pub(super) may_terminate_first: Vec<Drifted>,
    /// The pods on either kind that have the annotation `do-not-disrupt`.
    pub annotated: Vec<Arc<PodRecord>>,
    /// By node, from when it may be consolidated.
    pub quiet_from: HashMap<Name, Timestamp>,
    /// By claim, since when its node has been about to become consolidatable.
    pub unquiet_since: HashMap<Name, Timestamp>,
    /// The nodes of pools under churn that are worth their evictions, and lack only a short quiet time.
    pub ripening: HashSet<Name>,
}

/// A drifted node that nothing protects, in a pool that lets it go first.
#[derive(Clone)]
pub struct Drifted {
    pub claim: Arc<NodeClaim>,
    pub node: Arc<NodeRecord>,
    /// An index into [`Fleet::terms`].
    pub terms: usize,
    pub is_static: bool,
}

/// An initialized node of a pool.
struct Member {
    claim: Arc<NodeClaim>,
    record: Arc<NodeRecord>,
    candidate: Candidate,
}

struct Finder<'a> {
    decider: Decider<'a>,
    moves: &'a Moves,
    pod_events: &'a PodEvents,
    /// The claims that moves under way remove or fill.
    busy: HashSet<Name>,
    leaving: HashSet<&'a str>,
    view: &'a mut ClusterView,
    successors: Successors<'a>,
    on_demand: OnDemandReplicas,
    /// Why commitments that may exist are not known.
    undiscovered: Option<String>,
    candidates: Candidates,
}

impl Decider<'_> {
    /// The candidates for an operator that has just started.
    pub fn candidates(self, view: &mut ClusterView) -> Candidates {
        self.candidates_during(&Moves::default(), &PodEvents::default(), view)
    }

    /// The snapshot gains the room that the moves keep, and a node for the replacement of each drifted node of a static pool.
    pub fn candidates_during(self, moves: &Moves, pod_events: &PodEvents, view: &mut ClusterView) -> Candidates {
        let index = NodeIndex::of(view);
        moves.pod_moves.iter().for_each(|pod_move| index.reserve(view, pod_move));
        let filled: HashSet<usize> = moves.pod_moves.iter().filter_map(|pod_move| index.end_of(pod_move)).collect();
        let leaving: HashSet<&str> = moves.sources().map(|(_, source)| source.claim.name()).collect();
        let mut busy: HashSet<Name> = moves.underway.iter().flat_map(|each| each.replacements.clone()).collect();
        for (claim, node) in &view.claims {
            if leaving.contains(&**claim) {
                view.snapshot.retire(*node);
            }
            busy.extend((filled.contains(node) || leaving.contains(&**claim)).then(|| claim.clone()));
        }
        let mut finder = Finder {
            decider: self,
            moves,
            pod_events,
            busy,
            leaving,
            on_demand: OnDemandReplicas::of(view),
            undiscovered: self.capacity().undiscovered_commitments(),
            view,
            successors: Successors::new(self),
            candidates: Candidates::default(),
        };
        for pool in self.state.pools.all().iter().filter(|pool| self.inventory.serves(pool.class_ref())) {
            finder.add_pool(pool);
        }
        let Finder { candidates: mut found, leaving, view, .. } = finder;
        let node_claim = |candidate: &Candidate| found.claims.get(&view.snapshot.nodes[candidate.node].name);
        for (node, claim, why) in removal_limits::barred(self, &leaving, &found.fleet.candidates, node_claim) {
            let barred = found.fleet.candidates.extract_if(.., |each| each.node == node).filter(Candidate::is_for_any);
            found.blocked.extend(barred.map(|_| (claim.clone(), Blocker::Provider(why.clone()))));
        }
        pacing::limit(self.state, moves, &mut found.fleet);
        // The state does not show the room that the pods of a move will need.
        if !moves.underway.is_empty() {
            found.may_terminate_first.clear();
        }
        found.fleet.spot_to_spot = self.policies.gates.spot_to_spot;
        found
    }
}

impl Candidates {
    /// For a model of the cluster that launches no replicas of static pools.
    pub fn leave_out_static_pools(&mut self) {
        self.fleet.candidates.retain(|candidate| candidate.successor.is_none());
        self.may_terminate_first.retain(|drifted| !drifted.is_static);
    }

    /// By reason, how many candidates there are.
    pub fn eligible(&self) -> [usize; 3] {
        Reason::ALL.map(|reason| self.fleet.candidates.iter().filter(|candidate| candidate.is_for(reason)).count())
    }
}

impl Finder<'_> {
    fn add_pool(&mut self, pool: &NodePool) {
        let (model, rules) = (self.decider.capacity().pool(pool).map_err(Arc::new), pool.disruption_rules());
        let prices = Prices::of(model.as_ref().ok());
        let claims = self.decider.state.claims_in(pool.name());
        let mut members = claims.into_iter().filter_map(|claim| self.member(pool, claim, &prices)).collect_vec();

        let mut terms = Terms {
            pool: pool.name().into(),
            allowance: allowance(self.decider.state, pool, self.decider.now),
            ..Terms::default()
        };
        let is_leaving = |member: &&Member| self.leaving.contains(member.claim.name());
        terms.allowance.in_use +=
            members.iter().filter(is_leaving).filter(|m| !m.record.has_taint(names::DISRUPTED_TAINT)).count();
        if let (Ok(model), Ok(rules)) = (&model, &rules) {
            let least = if rules.policy == ConsolidationPolicy::Balanced { BALANCED } else { 0.0 };
            let threshold = rules.threshold.unwrap_or(self.decider.policies.consolidation_threshold).max(least);
            let trend = self.pod_events.churn.lock().trend(pool.name(), self.decider.now);
            let residents = members.iter().flat_map(|member| &self.view.residents[member.candidate.node]);
            let pods = residents.filter(|pod| pod.is_movable()).count();
            let threshold = threshold * payback::factor(trend, pods);
            terms.overlap = payback::overlap(trend, pods, members.iter().map(|member| &*member.claim));
            let price: Price = members.iter().filter_map(|member| member.candidate.price).sum();
            let disruption_cost: f64 = members.iter().map(|member| member.candidate.disruption_cost).sum();
            (terms.saving_per_cost, terms.node_cost) =
                (threshold * price.as_f64() / disruption_cost.max(1.0), model.node_cost);
            terms.price_per_cost = price.as_f64() / disruption_cost.max(1.0);
            if trend.turnover(pods) >= BRISK_TURNOVER {
                self.stop_awaiting(&mut members, &terms);
            }
        }
        let room = static_pool::room(pool, static_pool::members(self.decider.state, pool).len());
        if pool.is_static() && room > 0 {
            let limit = terms.allowance.limit(Reason::Drifted);
            terms.allowance.in_use = terms.allowance.in_use.max(limit.saturating_sub(room));
        }

        for mut member in members.into_iter().filter(|member| self.is_worth_a_look(member)).collect_vec() {
            let pods = self.view.residents[member.candidate.node].iter();
            self.candidates.annotated.extend(pods.filter(|pod| pod.do_not_disrupt.is_some()).cloned());
            let verdict = match (&model, &rules) {
                (Err(problem), _) => Err(Blocker::Pool(problem.clone())),
                (_, Err(invalid)) => Err(Blocker::Settings(invalid.clone())),
                (Ok(model), _) if pool.is_static() => self.admit(&mut member).and_then(|()| {
                    if self.decider.policies.gates.static_capacity && static_pool::is_short(self.decider.state, pool) {
                        return Err(Blocker::ReplicaMissing);
                    }
                    member.candidate.successor = Some(self.view.snapshot.nodes.len());
                    self.view.snapshot.nodes.push(successor::of(
                        self.decider.policies.gates,
                        pool,
                        model,
                        &member.claim,
                        room,
                    )?);
                    Ok(())
                }),
                _ => self.admit(&mut member),
            };
            let gates = self.decider.policies.gates;
            let is_reserved = member.claim.label(keys::CAPACITY_TYPE) == Some(keys::RESERVED);
            let is_chosen = rules.as_ref().ok().and_then(|rules| rules.terminate_first);
            if is_chosen.unwrap_or(gates.terminate_first_drift && (pool.is_static() || is_reserved))
                && member.candidate.is_for(Reason::Drifted)
                && matches!(verdict, Ok(()) | Err(Blocker::NoReplacement(_)))
            {
                let (claim, node, terms) = (member.claim.clone(), member.record.clone(), member.candidate.terms);
                self.candidates.may_terminate_first.push(Drifted { claim, node, terms, is_static: pool.is_static() });
            }
            match verdict {
                Ok(()) => {
                    let movers = self.view.residents[member.candidate.node].iter().filter(|pod| pod.is_movable());
                    member.candidate.movers = movers.map(|pod| self.on_demand.mark(self.successors.of(pod))).collect();
                    self.candidates.claims.insert(member.record.name.clone(), member.claim);
                    self.candidates.fleet.candidates.push(member.candidate);
                }
                Err(blocker) if member.candidate.is_for_any() => self.candidates.blocked.push((member.claim, blocker)),
                Err(_) => {}
            }
        }
        self.candidates.fleet.terms.push(terms);
    }

    /// No move waits for the nodes that are nearly quiet. Those that one is likely to take are noted as ripening.
    fn stop_awaiting(&mut self, members: &mut [Member], terms: &Terms) {
        for member in members.iter_mut().filter(|member| member.candidate.consolidation == Consolidation::Soon) {
            let required = RIPE * terms.required_saving(&member.candidate);
            if terms.allowance.limit(Reason::Underutilized) > 0
                && member.candidate.price.is_some_and(|price| price.as_f64() >= required)
                && matches!(self.admission(member), Ok(Consolidation::Soon))
            {
                self.candidates.ripening.insert(member.record.name.clone());
            }
            member.candidate.consolidation = Consolidation::No;
        }
    }

    fn member(&mut self, pool: &NodePool, claim: Arc<NodeClaim>, prices: &Prices<'_>) -> Option<Member> {
        let node = *self.view.claims.get(claim.name())?;
        let record = self.decider.state.nodes.named(&self.view.snapshot.nodes[node].name)?;
        if !record.is_initialized() || record.deleted.is_some() || claim.is_deleting() {
            return None;
        }
        let movers = self.view.residents[node].iter().filter(|pod| pod.is_movable()).collect_vec();
        let last_event = self.pod_events.last(&claim);
        let last_event = last_event.max(movers.iter().filter_map(|pod| pod.started).max()).unwrap_or(record.created);
        let quiet_from = quiet::consolidatable_from(pool, last_event.min(self.decider.now));
        self.candidates.quiet_from.extend(quiet_from.map(|from| (record.name.clone(), from)));
        let [is_quiet, is_nearly_quiet] =
            [self.decider.now, after(self.decider.now, SOON)].map(|time| quiet_from.is_some_and(|from| from <= time));
        if is_nearly_quiet && !is_quiet {
            let since = self.moves.unquiet_since.get(claim.name()).copied().unwrap_or(self.decider.now);
            self.candidates.unquiet_since.insert(claim.name().into(), since);
        }
        let only_if_empty = pool.spec.disruption.consolidation_policy == ConsolidationPolicy::WhenEmpty;
        // While pods come and go, a replacement whose move was undone gets its chance to be used.
        let may_be_used = || {
            claim.since(conditions::INITIALIZED).is_some_and(|since| self.decider.now < after(since, SOON))
                && !self.pod_events.churn.lock().trend(pool.name(), self.decider.now).is_steady()
        };
        let is_left_over = claim.is_unused_replacement() && movers.is_empty() && !may_be_used();
        let candidate = Candidate {
            node,
            terms: self.candidates.fleet.terms.len(),
            price: prices.listed(&claim, &record.labels),
            disruption_cost: 1.0 + movers.iter().map(|pod| f64::from(pod.disruption_cost)).sum::<f64>(),
            movers: Vec::new(),
            budgets: Vec::new(),
            consolidation: match is_quiet {
                true if only_if_empty => Consolidation::IfEmpty,
                true => Consolidation::Yes,
                false if is_left_over && !pool.is_static() => Consolidation::IfEmpty,
                false if is_nearly_quiet && !only_if_empty && !self.is_restless(&claim) => Consolidation::Soon,
                false => Consolidation::No,
            },
            drifted_since: if claim.is(conditions::DRIFTED) { claim.since(conditions::DRIFTED) } else { None },
            successor: None,
        };
        Some(Member { claim, record, candidate })
    }

    /// A node whose pods keep changing looks nearly quiet for ever, and nothing must wait for it.
    fn is_restless(&self, claim: &NodeClaim) -> bool {
        self.moves.unquiet_since.get(claim.name()).is_some_and(|since| after(*since, 2 * SOON) < self.decider.now)
    }

    /// Nodes that are busy for the moment are neither candidates nor blocked.
    fn is_worth_a_look(&self, member: &Member) -> bool {
        // The successor of a StatefulSet's pod does not exist until that pod is gone, and may need its room.
        let is_restarting = |pod: &Arc<PodRecord>| {
            pod.surge.is_some()
                || (pod.owner == Owner::StatefulSet && pod.deleted_by.is_some() && !drain::stays(pod, self.decider.now))
        };
        (member.candidate.is_for_any() || member.candidate.consolidation == Consolidation::Soon)
            && !self.busy.contains(member.claim.name())
            && !self.view.residents[member.candidate.node].iter().any(is_restarting)
    }

    fn admit(&self, member: &mut Member) -> Result<(), Blocker> {
        member.candidate.consolidation = self.admission(member)?;
        Ok(())
    }

    /// Whether the node may be consolidated, if nothing blocks it. Some things keep a drifted node from that alone.
    fn admission(&self, Member { claim, record, candidate }: &Member) -> Result<Consolidation, Blocker> {
        let mut consolidation = candidate.consolidation;
        if self.decider.state.node_of(claim).is_err() || self.decider.state.claims_of(record).len() > 1 {
            return Err(Blocker::Duplicate);
        }
        match blockers::of_node(self.decider, record, &self.view.residents[candidate.node]).next() {
            Some(blocker)
                if blocker.is_of_pod()
                    && candidate.is_for(Reason::Drifted)
                    && blockers::overrides_pods(claim, Reason::Drifted) =>
            {
                consolidation = Consolidation::No;
            }
            Some(blocker) => return Err(blocker),
            None => {}
        }
        let may_be_covered =
            record.labels.get(keys::CAPACITY_TYPE) != Some(keys::SPOT) && candidate.disruption_cost > 1.0;
        match &self.undiscovered {
            Some(_) if may_be_covered && candidate.is_for(Reason::Drifted) => consolidation = Consolidation::No,
            Some(why) if may_be_covered => return Err(Blocker::CommitmentsUnknown(why.clone())),
            _ => {}
        }
        let mut pods = self.view.residents[candidate.node].iter().filter(|pod| pod.is_movable());
        match pods.find_map(|pod| Some((pod.key(), self.moves.workloads.backed_off_until(pod, self.decider.now)?))) {
            Some(_) if candidate.is_for(Reason::Drifted) => consolidation = Consolidation::No,
            Some((pod, until)) => return Err(Blocker::WorkloadBackedOff(pod.clone(), until)),
            None => {}
        }
        let churn = self.pod_events.churn.lock();
        let mut pods = self.view.residents[candidate.node].iter().filter(|pod| pod.is_movable());
        match pods.find(|pod| churn.is_about_to_end(self.decider.state, pod, self.decider.now)) {
            Some(_) if candidate.is_for(Reason::Drifted) => consolidation = Consolidation::No,
            Some(pod) => return Err(Blocker::AboutToEnd(pod.key().clone())),
            None => {}
        }
        self.moves
            .rests
            .waiting(&claim.name().into(), self.decider.now)
            .map_or(Ok(consolidation), |(_, why)| Err(Blocker::Undone(why)))
    }
}
