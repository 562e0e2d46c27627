//! Gives the places of a plan to pods in the order in which the scheduler will try them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use itertools::Itertools;

use crate::api::builtin::PodRecord;
use crate::model::{Labels, Name, Pod, keys};

/// A waiting pod, and the node that is meant for it.
pub type Place = (Arc<PodRecord>, Name);

/// `places` is in an order that satisfies every spread, and the result in the scheduler's order.
///
/// The scheduler's queue is ordered by when each pod last failed, which its resource version shows. Replicas can
/// trade places, so the first of them to be tried gets the first of their places.
pub fn in_queue_order(places: Vec<Place>) -> Vec<Place> {
    let replicas_of = |record: &PodRecord| {
        let pod = &record.pod;
        let is_unique = !pod.volumes.is_empty() || record.nominated_node.is_some() || record.is_let_in;
        let shape = (Arc::as_ptr(&pod.labels), Arc::as_ptr(&pod.requests), Arc::as_ptr(&pod.rules));
        (shape, pod.key.namespace.clone(), is_unique.then(|| pod.key.name.clone()))
    };
    let nodes = places.iter().map(|(pod, node)| (replicas_of(pod), node.clone())).into_grouping_map();
    let mut nodes = nodes.collect::<VecDeque<Name>>();
    let queue =
        places.into_iter().map(|(pod, _)| pod).sorted_by_cached_key(|pod| pod.resource_version.parse::<u64>().ok());
    queue.filter_map(|pod| Some((pod.clone(), nodes.get_mut(&replicas_of(&pod))?.pop_front()?))).collect()
}

/// Whether one pod, if it is nominated for a node, counts toward the spread of the other there.
pub fn crowds(nominee: &Pod, other: &Pod) -> bool {
    let by_zone = other.rules.spread.iter().filter(|spread| *spread.term.topology_key != *keys::HOSTNAME);
    by_zone
        .map(|spread| &spread.term.pods)
        .any(|pods| pods.matches(&nominee.key.namespace, Labels::empty(), &nominee.labels))
}

/// The places that can all be nominated, and those whose pods would crowd one of the former on its node.
pub fn split_by_crowding(places: Vec<Place>) -> (Vec<Place>, Vec<Place>) {
    let mut spreading: HashMap<Name, Vec<Arc<Pod>>> = HashMap::new();
    let is_alone = |(record, node): &Place| {
        if record.pod.rules.spread.is_empty() {
            return true;
        }
        let nominees = spreading.entry(node.clone()).or_default();
        let is_alone = !nominees.iter().any(|nominee| crowds(&record.pod, nominee));
        nominees.extend(is_alone.then(|| record.pod.clone()));
        is_alone
    };
    places.into_iter().partition(is_alone)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::{Decode, Interner};

    #[test]
    fn of_the_replicas_of_a_zone_spread_only_one_is_nominated_for_a_node() {
        let interner = Interner::default();
        let place = |(name, key, node): (&str, &str, &str)| {
            let spread =
                json!({"topologyKey": key, "maxSkew": 2, "labelSelector": {"matchLabels": {"app": name[..1]}}});
            let pod = json!({"metadata": {"name": name, "labels": {"app": name[..1]}}, "spec": {"topologySpreadConstraints": [spread]}});
            (Arc::new(PodRecord::decode(&pod.to_string(), &interner).unwrap()), node.into())
        };
        let (zone, host) = (keys::ZONE, keys::HOSTNAME);
        let places = [
            ("a1", zone, "x"),
            ("a2", zone, "x"),
            ("a3", zone, "y"),
            ("b1", zone, "x"),
            ("c1", host, "x"),
            ("c2", host, "x"),
        ];
        let (kept, _) = split_by_crowding(places.map(place).into());
        assert_eq!(kept.iter().map(|(pod, _)| &*pod.key().name).collect_vec(), ["a1", "a3", "b1", "c1", "c2"]);
    }

    #[test]
    fn only_replicas_trade_places() {
        let interner = Interner::default();
        let place = |(name, app, version, node): (&str, &str, &str, &str)| {
            let pod = json!({"metadata": {"name": name, "labels": {"app": app}, "resourceVersion": version}});
            (Arc::new(PodRecord::decode(&pod.to_string(), &interner).unwrap()), node.into())
        };
        let places = [("a1", "a", "10", "x"), ("a2", "a", "9", "y"), ("b1", "b", "8", "z")];
        let ordered = in_queue_order(places.map(place).into());
        let ordered = ordered.iter().map(|(pod, node)| (&*pod.key().name, &**node)).collect_vec();
        assert_eq!(ordered, [("b1", "z"), ("a2", "x"), ("a1", "y")]);
    }
}
