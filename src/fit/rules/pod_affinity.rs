//! A pod with required affinity must be near a pod that matches all of its terms at once.

use crate::fit::{CounterId, Location, Profile, Refusal, Topology};

/// `terms` has one counter for each term's topology key.
pub fn check(terms: &[CounterId], pod: &Profile, topology: &Topology<'_>, at: &Location) -> Result<(), Refusal> {
    // A group that follows only itself must be able to start somewhere.
    let is_first = || terms.iter().all(|term| topology.is_zero(*term) && pod.counted_in.contains(term));
    let unmet = terms.iter().find(|term| match topology.count(**term, at) {
        None => true,
        Some(near) => near == 0 && !is_first(),
    });
    unmet.map_or(Ok(()), |term| Err(Refusal::PodAffinity(topology.key_name(*term).clone())))
}
