use std::sync::Arc;

use itertools::{Itertools, iproduct};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::fixtures::*;
use crate::model::{
    Allowance, Candidate, Charge, Commitment, Consolidation, Fleet, LaterPods, Ledger, Measure, Node, Pool,
    ResourceName, Snapshot, Terms, Tier, Usage, family_of, keys,
};
use crate::planner::{self, Plan, disruption};

/// Each family with its price for a CPU.
const FAMILIES: [(&str, f64); 4] = [("cheap", 0.030), ("fair", 0.037), ("dear", 0.048), ("dearest", 0.063)];
const SIZES: [u32; 5] = [2, 4, 8, 16, 48];

/// A node loses a quarter of a CPU, so large ones are thriftier.
fn families(name: &str) -> Pool {
    let sized = |((family, per_cpu), cpus): ((&str, f64), u32)| {
        let mut known = instance_type(&format!("{family}.{cpus}"), cpus.into(), per_cpu * f64::from(cpus));
        known.allocatable = resources(&[("cpu", f64::from(cpus) - 0.25), ("pods", 110.0)]);
        known
    };
    pool_of(name, iproduct!(FAMILIES, SIZES).map(sized).collect())
}

fn cpus(family: &str, size: f64) -> Commitment {
    let (name, instance_type, requirements, price) = Default::default();
    let (family, measure) = (Some(family.into()), Measure::Resource(ResourceName::Cpu));
    Commitment { name, tier: Tier::Regional, instance_type, family, requirements, measure, size, price }
}

fn spend(size: f64) -> Commitment {
    let measure = Measure::Spend { discount: Some(0.25), rates: Default::default() };
    Commitment { tier: Tier::ComputePlan, family: None, measure, ..cpus("", size) }
}

fn committed(mut snapshot: Snapshot, commitments: &[Commitment]) -> Snapshot {
    for known in snapshot.pools.iter_mut().flat_map(|pool| Arc::make_mut(&mut pool.instance_types)) {
        for offering in &mut known.offerings {
            let label = &|key: &str| offering.labels.get(key);
            let usage =
                Usage { instance_type: &known.name, capacity: &known.capacity, on_demand: offering.price, label };
            let draws = commitments.iter().enumerate().filter_map(|(index, each)| each.draw(index, usage)).collect();
            offering.charge = Some(Charge { draws, ..Charge::of_list_price(offering.price) }.into());
        }
    }
    Snapshot { ledger: Ledger::new(commitments.into(), []), ..snapshot }
}

fn plan_on(commitments: &[Commitment], pools: &[Pool], apps: &[App]) -> (Plan, f64) {
    let snapshot = committed(snapshot(pools, &[], apps), commitments);
    let plan = planner::plan(&snapshot);
    assert!(plan.unschedulable.is_empty());
    let beyond = plan.marginal_prices(&snapshot.ledger).iter().sum();
    (plan, beyond)
}

fn cpus_in(plan: &Plan, family: &str) -> u32 {
    types(plan).iter().filter_map(|name| name.strip_prefix(&format!("{family}."))?.parse::<u32>().ok()).sum()
}

#[test]
fn later_pods_take_no_node_off_what_is_left_of_a_commitment() {
    let requests = resources(&[("cpu", 1.0)]);
    let later = LaterPods { requests, most_joining: 0.0, joining_weight: 0.8, succeeding_weight: 0.0 };
    let pools = [None, Some(later)].map(|later_pods| [Pool { later_pods, ..families("p") }]);
    for (size, replicas) in iproduct!([6.0, 14.0, 21.0, 30.0], 1..=5) {
        let beyond = |pools| plan_on(&[cpus("dear", size)], pools, &[app("web", replicas, 7.0)]).1;
        assert_eq!(beyond(&pools[0]), beyond(&pools[1]), "{size} CPUs, {replicas} replicas");
    }
}

#[test]
fn what_is_paid_for_is_filled_and_the_rest_is_bought_where_it_is_cheapest() {
    let (plan, _) = plan_on(&[cpus("dearest", 32.0)], &[families("p")], &[app("web", 77, 1.0)]);
    assert_eq!([cpus_in(&plan, "dearest"), cpus_in(&plan, "cheap")], [32, 48]);
    for launch in &plan.launches {
        assert_eq!(
            launch.instance_types().count() == 1,
            launch.instance_type.starts_with("dearest"),
            "only a covered node is pinned"
        );
    }
}

#[test]
fn pools_share_a_commitment_and_keep_their_limits() {
    let apps = [app("a", 31, 1.0).on(keys::NODE_POOL, &["a"]), app("b", 31, 1.0).on(keys::NODE_POOL, &["b"])];
    let (plan, _) = plan_on(&[cpus("dear", 16.0)], &[limited(families("a"), "cpu", 36.0), families("b")], &apps);
    assert_eq!(cpus_in(&plan, "dear"), 16);
}

#[test]
fn a_remainder_is_spent_on_a_larger_machine_only_if_that_pays() {
    let bought = |left| types(&plan_on(&[cpus("dearest", left)], &[families("p")], &[app("db", 1, 15.0)]).0).concat();
    assert_eq!([bought(12.0), bought(4.0)], ["dearest.16", "cheap.16"]);
}

/// With one shape of pod and one discount, the least list price for each count of pods in each family decides all.
fn optimum(pods: usize, size: f64, reserved: &[Commitment], plan: f64) -> f64 {
    let mut best = vec![f64::INFINITY; pods + 1];
    best[0] = 0.0;
    for (family, per_cpu) in FAMILIES {
        let mut least = vec![0.0];
        for count in 1..=pods {
            let with = |cpus: u32| {
                let held = ((f64::from(cpus) - 0.25) / size) as usize;
                (held > 0).then(|| f64::from(cpus) + least[count.saturating_sub(held)])
            };
            least.push(SIZES.into_iter().filter_map(with).fold(f64::INFINITY, f64::min));
        }
        let free: f64 =
            reserved.iter().filter(|each| each.family.as_deref() == Some(family)).map(|each| each.size).sum();
        let split = |all: usize| {
            (0..=all).map(|own| best[all - own] + (least[own] - free).max(0.0) * per_cpu).fold(f64::INFINITY, f64::min)
        };
        best = (0..=pods).map(split).collect();
    }
    (best[pods] - plan / 0.75).max(0.0)
}

#[test]
fn generated_mixes_cost_within_three_percent_of_the_optimum() {
    let ratios = (0..60).map(|seed| {
        let dice = &mut StdRng::seed_from_u64(seed);
        let (pods, size) = (dice.random_range(60..400_usize), f64::from(dice.random_range(2..12)) / 4.0);
        let demand = pods as f64 * size;
        let reserve = |dice: &mut StdRng| {
            cpus(FAMILIES[dice.random_range(0..4)].0, (demand * dice.random_range(0.03..0.16)).round())
        };
        let reserved = (0..dice.random_range(1..5)).map(|_| reserve(dice)).collect_vec();
        let per_hour = if dice.random_bool(0.5) { demand * 0.03 * dice.random_range(0.02..0.12) } else { 0.0 };
        let all = reserved.iter().cloned().chain((per_hour > 0.0).then(|| spend(per_hour))).collect_vec();
        plan_on(&all, &[families("p")], &[app("web", pods, size)]).1 / optimum(pods, size, &reserved, per_hour)
    });
    let ratios = ratios.collect_vec();
    println!("{:.4?}", ratios.iter().copied().sorted_by(f64::total_cmp).collect_vec());
    assert!(ratios.iter().all(|ratio| (1.0 - 1e-6..=1.03).contains(ratio)), "{ratios:.3?}");
}

/// Full nodes of 8 CPUs in these families are consolidated until nothing moves. Gives the families at the end, and the moves.
fn at_rest(start: &[&str], commitments: &[Commitment]) -> (Vec<String>, usize) {
    let mut snapshot = committed(snapshot(&[families("p")], &[], &[]), commitments);
    let catalog = snapshot.pools[0].instance_types.clone();
    let (mut running, mut moves) = (start.iter().map(|family| format!("{family}.8")).collect_vec(), 0);
    loop {
        let offering = |name: &String| &catalog.iter().find(|known| *known.name == **name).unwrap().offerings[0];
        let node = |(index, name): (usize, &String)| Node {
            charge: offering(name).charge.clone(),
            ..node(&index.to_string(), "a", 7.75, &[app("web", 1, 7.5)])
        };
        snapshot.nodes = running.iter().enumerate().map(node).collect();
        snapshot.ledger = Ledger::new(commitments.into(), snapshot.nodes.iter().flat_map(|node| &node.charge));
        let candidate = |(node, name): (usize, &String)| Candidate {
            node,
            price: Some(offering(name).price),
            movers: snapshot.nodes[node].pods.clone(),
            disruption_cost: 2.0,
            consolidation: Consolidation::Yes,
            ..Candidate::default()
        };
        let allowance = Allowance::new(&[], running.len(), 0, jiff::Timestamp::UNIX_EPOCH);
        let terms = vec![Terms { pool: "p".into(), allowance, saving_per_cost: 0.001, ..Terms::default() }];
        let fleet =
            Fleet { candidates: running.iter().enumerate().map(candidate).collect(), terms, ..Fleet::default() };
        let decision = disruption::decide(&snapshot, &fleet);
        if decision.moves.is_empty() {
            return (running.iter().map(|name| family_of(name).to_owned()).sorted().collect(), moves);
        }
        assert!(moves < 20 && decision.moves.iter().all(|each| each.marginal_saving > Some(0.0)));
        let gone = decision.moves.iter().flat_map(|each| &each.sources).map(|name| name.parse::<usize>().unwrap());
        gone.sorted().rev().for_each(|index| drop(running.remove(index)));
        running.extend(
            decision.moves.iter().flat_map(|each| &each.launches).map(|launch| launch.instance_type.to_string()),
        );
        moves += decision.moves.len();
    }
}

#[test]
fn a_fleet_comes_to_rest_at_the_edge_of_a_commitment_from_either_side() {
    let edge = ["cheap", "cheap", "dear", "dear"].map(str::to_owned).to_vec();
    for start in ["cheap", "dear"] {
        let (end, moves) = at_rest(&[start; 4], &[cpus("dear", 16.0)]);
        assert!(end == edge && moves <= 2, "from {start}: {end:?} in {moves} moves");
    }
    assert_eq!(at_rest(&["cheap", "dear"], &[]), (vec!["cheap".to_owned(); 2], 1), "the commitment has ended");
}
