//! Settles the rules that reach beyond one node, by giving each pod its zone or other domain before packing.

use std::cmp::Reverse;

use itertools::Itertools;

use super::batch::{Group, Member};
use super::draft::Draft;
use super::market::{Market, SiteSet};
use crate::fit::{Applicant, Granted, Topology};

/// Interchangeable pods and the sites that they may go to.
#[derive(Debug)]
pub struct Pinned {
    pub group: usize,
    pub sites: SiteSet,
    /// Each pod with its turn. The scheduler accepts the pods in the order of their turns.
    pub pods: Vec<(usize, Member)>,
}

/// Pods that no site takes are left out.
pub fn assign(draft: &Draft<'_, '_>) -> Vec<Pinned> {
    let mut assigner = Assigner {
        draft,
        topology: draft.cluster.topology().clone(),
        opened: vec![false; draft.market.sites.len()],
        turn: 0,
        pinned: Vec::new(),
    };
    let mut queues: Vec<Vec<Member>> = (0..draft.batch.groups.len()).map(|group| draft.waiting(group)).collect();
    loop {
        let turn = assigner.turn;
        queues.retain_mut(|queue| {
            assigner.assign(queue);
            !queue.is_empty()
        });
        // A pod may have been waiting for one that it follows.
        if assigner.turn == turn {
            return assigner.pinned;
        }
    }
}

struct Assigner<'d, 'p, 'a> {
    draft: &'d Draft<'p, 'a>,
    /// Each site stands for all the nodes that will be bought there.
    topology: Topology<'a>,
    opened: Vec<bool>,
    turn: usize,
    pinned: Vec<Pinned>,
}

impl Assigner<'_, '_, '_> {
    /// Takes from `queue` the pods that a site accepts now.
    fn assign(&mut self, queue: &mut Vec<Member>) {
        let (batch, market) = (self.draft.batch, self.draft.market);
        let Some(&first) = queue.first() else { return };
        let (group, pod) = (&batch.groups[first.0], batch.applicant(first));
        if group.domain_keys.is_empty() {
            let sites = self.best_sites(group, pod);
            if !sites.is_clear() {
                let pods = (self.turn..).zip(queue.drain(..)).collect_vec();
                self.turn += pods.len();
                self.pinned.push(Pinned { group: first.0, sites, pods });
            }
            return;
        }
        let ranking = ranking(market, group);
        let own = self.pinned.len();
        let mut assigned = 0;
        for &member in queue.iter() {
            let mut sites = self.best_sites(group, pod);
            let Some(&chosen) = ranking.iter().find(|site| sites.contains(**site)) else { break };
            for site in group.sites.ones().filter(|site| !market.share_domains(*site, chosen, &group.domain_keys)) {
                sites.remove(site);
            }
            self.record(pod, chosen);
            match self.pinned[own..].iter_mut().find(|pinned| pinned.sites == sites) {
                Some(pinned) => pinned.pods.push((self.turn, member)),
                None => self.pinned.push(Pinned { group: first.0, sites, pods: vec![(self.turn, member)] }),
            }
            self.turn += 1;
            assigned += 1;
        }
        queue.drain(..assigned);
    }

    /// Of the sites that accept the pod now, those that grant the most.
    fn best_sites(&mut self, group: &Group, pod: Applicant<'_>) -> SiteSet {
        let market = self.draft.market;
        let mut best: (Option<Granted>, SiteSet) = (None, SiteSet::with_capacity(market.sites.len()));
        for index in group.sites.ones() {
            let site = &market.sites[index];
            let assess = |topology: &Topology<'_>| topology.assess(pod, &site.host).ok();
            let granted = self.topology.supposing(&site.daemon_counters, &site.host.location, assess);
            if granted > best.0 {
                best.0 = granted;
                best.1.clear();
            }
            best.1.set(index, granted.is_some() && granted == best.0);
        }
        best.1
    }

    fn record(&mut self, pod: Applicant<'_>, index: usize) {
        let site = &self.draft.market.sites[index];
        if !std::mem::replace(&mut self.opened[index], true) {
            self.topology.add_node(&site.anywhere);
            self.topology.record(&site.daemon_counters, &site.anywhere);
        }
        self.topology.record(&pod.profile.counted_in, &site.anywhere);
    }
}

/// The group's sites, by pool weight and then by what one of its pods costs there.
fn ranking(market: &Market<'_>, group: &Group) -> Vec<usize> {
    let rank = |index: &usize| {
        let site = &market.sites[*index];
        let bins = site.frontier().map(|size| &size.bin).filter(|bin| bin.room.holds(&group.need));
        let cost = bins.map(|bin| bin.cost * bin.room.share(&group.need)).fold(f64::INFINITY, f64::min);
        // The bits of floats that are not negative sort as the floats do.
        (Reverse(site.pool.weight), cost.to_bits())
    };
    group.sites.ones().sorted_by_cached_key(rank).collect()
}
