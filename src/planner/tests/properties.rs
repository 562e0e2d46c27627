//! What holds for every plan, on random batches under limits.

use proptest::prelude::*;

use super::fixtures::*;
use crate::model::keys::{HOSTNAME, NODE_POOL, ZONE};
use crate::model::{PendingPod, Pool, Snapshot};
use crate::planner::{self, Plan};

/// For each app: its name, replicas, quarters of a CPU, rule, the zone of its volume if there is such a zone, and priority.
type Shapes = Vec<(u8, usize, u32, u8, usize, i32)>;

fn shapes() -> impl Strategy<Value = Shapes> {
    prop::collection::vec((0..4_u8, 1..14_usize, 1..14_u32, 0..10_u8, 0..8_usize, 0..3_i32), 1..6)
}

fn apps(shapes: Shapes) -> Vec<App> {
    let make = |(name, replicas, size, rule, zone, priority): (u8, _, u32, _, usize, _)| {
        let plain = app(&name.to_string(), replicas, f64::from(size) / 4.0).with_priority(priority);
        let ruled = match rule {
            0..3 => plain.spread_over(ZONE),
            3 => plain.spread_over(HOSTNAME),
            4 => plain.one_per(HOSTNAME),
            5 => plain.one_per(ZONE),
            6 => plain.near("0", ZONE),
            7 => plain.on(NODE_POOL, &["0"]),
            _ => plain,
        };
        ruled.with_volume_in(ZONES.get(zone..=zone).unwrap_or_default())
    };
    shapes.into_iter().map(make).collect()
}

/// For each pool: whether its limit is on nodes, how large it is, and the pool's weight.
type Limits = Vec<(bool, u32, i32)>;

fn limits() -> impl Strategy<Value = Limits> {
    prop::collection::vec((any::<bool>(), 1..7_u32, 0..2_i32), 1..3)
}

fn pools(pools: Limits) -> Vec<Pool> {
    let make = |(index, (by_count, limit, weight)): (usize, (bool, u32, i32))| {
        let (resource, limit) = if by_count { ("nodes", limit) } else { ("cpu", 6 * limit) };
        Pool { weight, ..limited(pool(&index.to_string()), resource, limit.into()) }
    };
    pools.into_iter().enumerate().map(make).collect()
}

/// The cluster once the plan is carried out, with the pods that it left.
fn after(snapshot: &Snapshot, plan: &Plan) -> Snapshot {
    let (mut after, mut arrivals) = (snapshot.clone(), plan.arrivals());
    after.nodes.iter_mut().for_each(|node| node.pods.extend(arrivals.remove(&node.name).into_iter().flatten()));
    for launch in &plan.launches {
        launch.charge(&mut after.pools);
        after.nodes.push(launch.node.clone());
    }
    let left = plan.unschedulable.iter().map(|left| PendingPod::from(left.pod.clone()));
    Snapshot { pending: left.collect(), ..after }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn limits_are_kept_and_a_second_plan_can_add_nothing(limits in limits(), shapes in shapes(), rooms in prop::collection::vec(0..5_u32, 0..4)) {
        let nodes: Vec<_> = ZONES.iter().zip(rooms).map(|(zone, cpus)| node(zone, zone, cpus.into(), &[])).collect();
        let snapshot = snapshot(&pools(limits), &nodes, &apps(shapes));
        let after = after(&snapshot, &planner::plan(&snapshot));
        prop_assert!(after.pools.iter().flat_map(|pool| pool.headroom.iter()).all(|(_, left)| left.milli() >= 0));
        let second = planner::plan(&after);
        prop_assert!(second.placements.is_empty(), "{:?}", second.placements.iter().map(|each| (&each.pod.key, &each.target)).collect::<Vec<_>>());
    }

    #[test]
    fn lower_priorities_take_nothing_from_the_highest(limits in limits(), mut shapes in shapes()) {
        // Any node in a further zone stops a spread whose volumes are all in one, so these pods have no volumes.
        shapes.iter_mut().for_each(|shape| shape.4 = ZONES.len());
        let all = snapshot(&pools(limits), &[], &apps(shapes));
        let top = all.pending.iter().map(|pending| pending.pod.priority).max().unwrap();
        let mut alone = all.clone();
        alone.pending.retain(|pending| pending.pod.priority == top);
        let left = |snapshot| planner::plan(snapshot).unschedulable.iter().filter(|left| left.pod.priority == top).count();
        prop_assert!(left(&all) <= left(&alone), "{} and alone {}", left(&all), left(&alone));
    }
}
