use super::fixtures::*;
use crate::model::{InstanceType, LaterPods, Pool, Quantity, ResourceName, SpotPoolCap, keys};

/// Its first pod leaves room that no other can use.
fn cramped() -> InstanceType {
    let mut cramped = instance_type("cramped", 4.0, 0.20);
    cramped.allocatable.set(ResourceName::Pods, Quantity::ONE);
    cramped
}

fn expecting(most_joining: f64, others: &[InstanceType]) -> Pool {
    let requests = resources(&[("cpu", 0.25), ("pods", 1.0)]);
    let later = LaterPods { requests, most_joining, joining_weight: 0.8, succeeding_weight: 0.0 };
    Pool { later_pods: Some(later), ..pool_of("p", [&[cramped()], others].concat()) }
}

/// The planned type, which must also be the first that its claim would launch.
fn bought(pool: Pool) -> String {
    let plan = plan(&[pool], &[app("web", 1, 3.0)]);
    let [launch] = &plan.launches[..] else { panic!("{:?}", types(&plan)) };
    assert_eq!(launch.priced_types().next().map(|(name, _)| name), Some(&launch.instance_type));
    launch.instance_type.to_string()
}

#[test]
fn a_dearer_type_is_bought_only_if_enough_pods_will_use_what_is_left_of_it() {
    let open = [instance_type("open", 5.0, 0.24)];
    assert_eq!(bought(expecting(10.0, &open)), "open");
    assert_eq!(bought(expecting(1.0, &open)), "cramped");
    assert_eq!(bought(Pool { later_pods: None, ..expecting(10.0, &open) }), "cramped");
}

#[test]
fn later_pods_are_no_reason_to_buy_plain_room_ahead() {
    let types = [instance_type("open", 5.0, 0.24), instance_type("vast", 50.0, 2.3)];
    assert_eq!(bought(expecting(1000.0, &types)), "open");
}

#[test]
fn later_pods_do_not_lift_a_limit() {
    let pool = || expecting(10.0, &[instance_type("open", 5.0, 0.24)]);
    assert_eq!([4.0, 5.0].map(|cpus| bought(limited(pool(), "cpu", cpus))), ["cramped", "open"]);
}

#[test]
fn the_nodes_of_one_plan_do_not_count_on_the_same_later_pods() {
    let plan = plan(&[expecting(8.0, &[instance_type("open", 5.0, 0.24)])], &[app("web", 3, 3.0)]);
    assert_eq!(types(&plan), ["cramped", "cramped", "open"]);
}

#[test]
fn later_pods_need_also_what_no_pending_pod_asks_for() {
    let with_memory = |amount: f64| {
        let mut open = instance_type("open", 5.0, 0.24);
        open.allocatable.add(&resources(&[("memory", amount)]));
        let mut pool = expecting(10.0, &[open]);
        pool.later_pods.iter_mut().for_each(|later| later.requests.add(&resources(&[("memory", 100.0)])));
        bought(pool)
    };
    assert_eq!([0.0, 2000.0].map(with_memory), ["cramped", "open"]);
}

#[test]
fn a_cheaper_type_is_passed_over_although_another_pod_sets_it_apart() {
    let mut odd = InstanceType { name: "odd".into(), ..cramped() };
    odd.labels.insert(keys::INSTANCE_TYPE, "odd");
    odd.offerings.iter_mut().for_each(|offering| offering.price = price(0.21));
    let pool = expecting(10.0, &[odd, instance_type("open", 5.0, 0.24)]);
    let plan = plan(&[pool], &[app("web", 1, 3.0), app("picky", 1, 3.0).on(keys::INSTANCE_TYPE, &["odd"])]);
    assert_eq!(types(&plan), ["odd", "open"]);
    for launch in &plan.launches {
        assert_eq!(launch.priced_types().next().map(|(name, _)| name), Some(&launch.instance_type));
    }
}

#[test]
fn later_pods_do_not_change_the_type_of_a_spot_node_under_a_cap() {
    let mut pool = expecting(10.0, &[instance_type("open", 5.0, 0.24)]);
    for offering in std::sync::Arc::make_mut(&mut pool.instance_types).iter_mut().flat_map(|known| &mut known.offerings)
    {
        offering.labels.insert(keys::CAPACITY_TYPE, keys::SPOT);
    }
    let caps = [None, Some(SpotPoolCap { share: 1.0, ..SpotPoolCap::default() })];
    assert_eq!(caps.map(|spot_pool_cap| bought(Pool { spot_pool_cap, ..pool.clone() })), ["open", "cramped"]);
}
