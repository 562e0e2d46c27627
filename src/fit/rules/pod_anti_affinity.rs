//! A pod must not be near a pod that it avoids, nor near one that avoids it.

use crate::fit::{CounterId, Location, Profile, Refusal, Topology};

/// A node without the topology label is near nothing.
pub fn is_clear(counter: CounterId, topology: &Topology<'_>, at: &Location) -> bool {
    topology.count(counter, at).is_none_or(|near| near == 0)
}

pub fn check(pod: &Profile, topology: &Topology<'_>, at: &Location) -> Result<(), Refusal> {
    let crowded_key = |counters: &[CounterId]| {
        let crowded = counters.iter().find(|counter| !is_clear(**counter, topology, at))?;
        Some(topology.key_name(*crowded).clone())
    };
    if let Some(key) = crowded_key(&pod.avoids) {
        return Err(Refusal::PodAntiAffinity(key));
    }
    crowded_key(&pod.avoided_by).map_or(Ok(()), |key| Err(Refusal::AvoidedByPod(key)))
}
