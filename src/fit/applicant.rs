//! A pod that looks for a node, and the verdicts that depend on where other pods are.

use super::rules::{node_affinity, pod_affinity, pod_anti_affinity, spread};
use super::{Granted, Host, Location, Profile, Refusal, Topology, Volumes, Wish};
use crate::model::Resources;

#[derive(Clone, Copy, Debug)]
pub struct Applicant<'a> {
    pub profile: &'a Profile,
    pub requests: &'a Resources,
    pub volumes: &'a Volumes,
    /// Where nodes could be bought for the pod. These count as spread domains before they have a node.
    pub potential_locations: &'a [Location],
}

impl Topology<'_> {
    /// Checks the rules that depend on the labels of other pods.
    pub fn check(&self, pod: Applicant<'_>, at: &Location) -> Result<(), Refusal> {
        pod_anti_affinity::check(pod.profile, self, at)?;
        pod.profile.spread.iter().try_for_each(|rule| spread::check(rule, pod.potential_locations, self, at))?;
        pod_affinity::check(&pod.profile.affinity, pod.profile, self, at)
    }

    pub fn granted(&self, pod: Applicant<'_>, host: &Host<'_>) -> Granted {
        let (node, at) = (&*host.node, &host.location);
        let grants = |wish: &Wish| match wish {
            Wish::NoUntoleratedTaint => {
                node.taints.iter().all(|taint| taint.is_tolerated_by(&pod.profile.rules.tolerations))
            }
            Wish::Nodes(selector) => node_affinity::admits(selector, node),
            Wish::Affinity(term) => pod_affinity::check(&[*term], pod.profile, self, at).is_ok(),
            Wish::AntiAffinity(term) => pod_anti_affinity::is_clear(*term, self, at),
            Wish::Spread(rule) => spread::check(rule, pod.potential_locations, self, at).is_ok(),
        };
        pod.profile.wishes.iter().map(grants).collect()
    }

    /// The preferences that the node meets, if the pod may run there.
    pub fn assess(&self, pod: Applicant<'_>, host: &Host<'_>) -> Result<Granted, Refusal> {
        self.check(pod, &host.location).map(|()| self.granted(pod, host))
    }
}
