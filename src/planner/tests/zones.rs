use std::sync::Arc;

use super::fixtures::*;
use crate::model::keys::{HOSTNAME, ZONE};
use crate::model::{Binding, ClaimSpec, NodeSelector, PodVolume, StorageClass};
use crate::planner;

#[test]
fn a_spread_gives_each_zone_its_share() {
    let plan = plan(&[pool("p")], &[app("web", 12, 0.5).spread_over(ZONE)]);
    assert_eq!(count_by(&plan, "web", ZONE), [("a", 4), ("b", 4), ("c", 4)]);
    assert_eq!(types(&plan), ["small"; 3]);
}

#[test]
fn the_replicas_of_a_large_spread_get_a_node_each_only_if_that_costs_next_to_nothing() {
    let nodes = |price_of_two: f64| {
        let pool = pool_of("p", vec![instance_type("one", 1.0, 0.1), instance_type("two", 2.0, price_of_two)]);
        plan(&[pool], &[app("web", 30, 1.0).spread_over(ZONE)]).launches.len()
    };
    assert_eq!([0.199, 0.196].map(nodes), [30, 15]);
}

#[test]
fn a_spread_counts_the_replicas_that_run() {
    let full = node("n", "a", 2.0, &[app("web", 2, 1.0)]);
    let plan = planner::plan(&snapshot(&[pool("p")], &[full], &[app("web", 4, 1.0).spread_over(ZONE)]));
    assert_eq!(count_by(&plan, "web", ZONE), [("b", 2), ("c", 2)]);
}

#[test]
fn a_replica_with_a_choice_joins_a_zone_that_gets_a_node_anyway() {
    let plan = plan(
        &[pool("p")],
        &[app("db", 1, 1.0).spread_over(ZONE).on(ZONE, &["c"]), app("web", 1, 0.5).spread_over(ZONE)],
    );
    assert_eq!(count_by(&plan, "web", ZONE), [("c", 1)]);
    assert_eq!(types(&plan), ["small"]);
}

#[test]
fn anti_affinity_leaves_the_replicas_beyond_one_a_zone() {
    let plan = plan(&[pool("p")], &[app("db", 5, 1.0).one_per(ZONE)]);
    assert_eq!(count_by(&plan, "db", ZONE), [("a", 1), ("b", 1), ("c", 1)]);
    assert!(reason(&plan).contains("anti-affinity"), "{}", reason(&plan));
}

#[test]
fn a_follower_joins_the_zone_of_its_leader() {
    let plan = plan(&[pool("p")], &[app("web", 2, 2.0).near("db", ZONE), app("db", 1, 1.0).on(ZONE, &["c"])]);
    assert_eq!(count_by(&plan, "web", ZONE), [("c", 2)]);
}

#[test]
fn nodes_that_could_be_anywhere_take_turns_by_zone() {
    let plan = plan(&[pool("p")], &[app("web", 6, 2.0)]);
    assert_eq!(count_by(&plan, "web", ZONE), [("a", 2), ("b", 2), ("c", 2)]);
}

#[test]
fn replicas_with_a_choice_leave_the_others_their_zones() {
    let db = |zones| app("db", 1, 1.0).one_per(ZONE).with_volume_in(zones);
    for apps in [[db(&[]), db(&[]), db(&["a"])], [db(&["a", "b"]), db(&["a", "c"]), db(&["a", "b"])]] {
        assert_eq!(count_by(&plan(&[pool("p")], &apps), "db", ZONE), ZONES.map(|zone| (zone, 1)));
    }
}

#[test]
fn room_on_a_node_does_not_tempt_a_replica_into_the_only_zone_of_another() {
    let apps = [app("db", 1, 1.0).one_per(ZONE), app("db", 1, 3.0).one_per(ZONE).with_volume_in(&["a"])];
    assert!(planner::plan(&snapshot(&[pool("p")], &[node("n", "a", 1.0, &[])], &apps)).unschedulable.is_empty());
}

#[test]
fn new_replicas_spread_around_those_that_have_volumes() {
    let db = |replicas| app("db", replicas, 0.5).spread_over(ZONE);
    let apps = [db(160), db(90).with_volume_in(&["a"]), db(50).with_volume_in(&["c"])];
    for nodes in [Vec::new(), ZONES.map(|zone| node(zone, zone, 0.0, &[])).into()] {
        let plan = planner::plan(&snapshot(&[pool("p")], &nodes, &apps));
        assert_eq!(count_by(&plan, "db", ZONE), ZONES.map(|zone| (zone, 100)));
    }
}

#[test]
fn leaders_go_where_their_followers_have_volumes() {
    let store = |zone| app("store", 1, 0.5).near("cache", ZONE).with_volume_in(zone);
    let apps = [app("web", 40, 1.0), app("cache", 2, 0.7).near("web", ZONE), store(&["b"]), store(&["c"])];
    let plan = plan(&[pool("p")], &apps);
    assert_eq!(count_by(&plan, "cache", ZONE), [("b", 1), ("c", 1)]);
    assert!(plan.unschedulable.is_empty());
}

#[test]
fn a_leader_passes_up_a_node_that_has_no_room_for_its_follower() {
    let apps = [app("web", 1, 1.0), app("cache", 1, 1.0).near("web", HOSTNAME)];
    assert!(planner::plan(&snapshot(&[pool("p")], &[node("n", "a", 1.0, &[])], &apps)).unschedulable.is_empty());
}

#[test]
fn a_pod_that_only_one_node_suits_gets_it() {
    let apps = [app("web", 1, 2.0), app("db", 1, 1.0).on(HOSTNAME, &["n"])];
    assert!(planner::plan(&snapshot(&[pool("p")], &[node("n", "a", 2.0, &[])], &apps)).unschedulable.is_empty());
}

#[test]
fn pods_are_packed_in_the_zones_that_have_free_volumes() {
    let mut snapshot = snapshot(&[pool("p")], &[], &[app("db", 13, 0.5)]);
    let class = StorageClass {
        provisioner: None,
        binding: Binding::WaitForFirstConsumer,
        topology: NodeSelector::default(),
        capacity: None,
    };
    snapshot.storage.classes.insert("disk".into(), class.into());
    let volumes = (0..12).map(|index| volume(&index.to_string(), &[if index < 4 { "a" } else { "c" }]));
    snapshot.storage.volumes.extend(volumes.map(|volume| (volume.name.clone(), volume.into())));
    let spec = Arc::new(ClaimSpec { class: Some("disk".into()), ..ClaimSpec::default() });
    for pod in snapshot.pending.iter_mut().map(|pending| Arc::make_mut(&mut pending.pod)) {
        pod.volumes =
            [PodVolume::Generated { claim: pod.key.name.clone(), spec: spec.clone(), owner_uid: None }].into();
    }
    let plan = planner::plan(&snapshot);
    assert_eq!((count_by(&plan, "db", ZONE), types(&plan)), (vec![("a", 4), ("c", 8)], vec!["small"; 3]));
    assert!(reason(&plan).contains("no volume for its claim"), "{}", reason(&plan));
}

#[test]
fn a_pod_whose_node_would_block_a_spread_is_told_so() {
    let web = app("web", 4, 0.25).spread_over(ZONE).with_volume_in(&["a"]);
    let plan = plan(&[limited(pool("p"), "cpu", 30.0)], &[web, app("db", 1, 0.25).with_volume_in(&["b"])]);
    assert_eq!(waiting(&plan), ["db"]);
    assert!(reason(&plan).contains("would block the spread of other waiting pods"), "{}", reason(&plan));
}
