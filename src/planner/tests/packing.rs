use super::fixtures::*;
use crate::model::{Pool, Snapshot, keys};
use crate::planner::{self, Target};

#[test]
fn the_cheapest_mix_of_types_is_bought() {
    assert_eq!(types(&plan(&[pool("p")], &[app("web", 4, 1.0)])), ["small", "small"]);
    assert_eq!(types(&plan(&[pool("p")], &[app("db", 1, 3.0), app("web", 3, 1.0)])), ["medium", "small"]);
}

#[test]
fn a_large_batch_of_sizes_that_complement_each_other_meets_the_lower_bound() {
    let plan = plan(&[pool("p")], &[app("big", 500, 1.25), app("little", 500, 0.75)]);
    assert_eq!(plan.price(), price(50.0));
    assert!(plan.lower_bound <= plan.price() && plan.lower_bound > price(49.99));
}

#[test]
fn a_small_batch_never_costs_more_than_its_quick_plan_and_often_less() {
    let saving = |batch: usize| {
        let apps = (0..30).map(|at| {
            let cpus = 0.15 + ((at * 37 + batch * 11) % 61) as f64 / 20.0;
            let app = app(&format!("app-{at}"), 1 + (at + batch) % 6, cpus);
            if at % 3 == 0 { app.on(keys::ZONE, &[ZONES[at / 3 % 3]]) } else { app }
        });
        let snapshot = snapshot(&[pool("p")], &[], &apps.collect::<Vec<_>>());
        let [quick, thorough] = [true, false].map(|is_trial| planner::plan(&Snapshot { is_trial, ..snapshot.clone() }));
        assert!(thorough.unschedulable.is_empty());
        quick.price().as_f64() - thorough.price().as_f64()
    };
    let savings: Vec<f64> = (0..16).map(saving).collect();
    assert!(savings.iter().all(|saving| *saving > -1e-9), "{savings:?}");
    assert!(savings.iter().filter(|saving| **saving > 1e-9).count() >= 2, "{savings:?}");
}

#[test]
fn a_cost_per_node_favours_large_nodes() {
    let pool = Pool { node_cost: price(0.05), ..pool("p") };
    assert_eq!(types(&plan(&[pool], &[app("web", 8, 1.0)])), ["large"]);
}

#[test]
fn daemons_take_their_room_on_every_new_node() {
    let mut snapshot = snapshot(&[pool("p")], &[], &[app("web", 3, 1.0)]);
    snapshot.daemons = app("agent", 1, 1.0).pods("daemon");
    assert_eq!(types(&planner::plan(&snapshot)), ["medium"]);
}

#[test]
fn existing_room_is_used_before_anything_is_bought() {
    let half_full = node("n", "a", 4.0, &[app("db", 1, 2.0)]);
    let plan = planner::plan(&snapshot(&[pool("p")], &[half_full], &[app("web", 4, 1.0)]));
    assert_eq!(plan.placements.iter().filter(|each| each.target == Target::Existing("n".into())).count(), 2);
    assert_eq!(types(&plan), ["small"]);
}

#[test]
fn replicas_that_avoid_each_other_get_a_node_each_and_share_it_with_others() {
    let plan = plan(&[pool("p")], &[app("db", 3, 1.0).one_per(keys::HOSTNAME), app("web", 3, 1.0)]);
    assert_eq!(types(&plan), ["small"; 3]);
    assert_eq!(count_by(&plan, "db", keys::HOSTNAME).len(), 3);
}

#[test]
fn a_follower_gets_a_node_that_holds_its_leader_too() {
    let plan = plan(&[pool("p")], &[app("cache", 1, 2.0).near("web", keys::HOSTNAME), app("web", 1, 2.0)]);
    assert_eq!(types(&plan), ["medium"]);
    assert!(plan.unschedulable.is_empty());
}

#[test]
fn weight_outranks_price() {
    let dear = Pool { weight: 10, ..pool_of("dear", vec![instance_type("gold", 2.0, 5.0)]) };
    assert_eq!(types(&plan(&[pool("cheap"), dear], &[app("web", 1, 1.0)])), ["gold"]);
}

#[test]
fn a_claim_may_fall_back_to_every_type_that_holds_its_pods() {
    let plan = plan(&[pool("p")], &[app("db", 1, 3.0)]);
    assert!(plan.launches[0].instance_types().map(|name| &**name).eq(["medium", "large"]));
}

#[test]
fn a_pod_that_no_type_holds_is_told_so_and_harms_no_other() {
    let plan = plan(&[pool("p")], &[app("huge", 1, 9.0), app("web", 1, 1.0)]);
    assert_eq!(types(&plan), ["small"]);
    assert!(reason(&plan).contains("requests 9 of cpu, and no instance type has more than 8"), "{}", reason(&plan));
}

#[test]
fn a_daemon_of_some_types_takes_room_only_on_those() {
    let apps = [
        app("web", 1, 2.0),
        app("cache", 1, 1.0).near("web", keys::HOSTNAME),
        app("log", 1, 1.0).near("web", keys::HOSTNAME),
    ];
    for (types_with_daemon, bought) in [("small", "medium"), ("medium", "large")] {
        let mut snapshot = snapshot(&[pool("p")], &[], &apps);
        snapshot.daemons = app("agent", 1, 0.5).on(keys::INSTANCE_TYPE, &[types_with_daemon]).pods("daemon");
        let plan = planner::plan(&snapshot);
        assert_eq!((types(&plan), plan.placements.len()), (vec![bought], 3));
    }
}
