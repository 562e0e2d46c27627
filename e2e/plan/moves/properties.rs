//! Random fleets are consolidated until nothing more happens, and every step is checked without Joiner's own rules.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const THRESHOLD: f64 = 0.1;
const BUDGET_PERCENT: usize = 30;

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    None,
    OnePerNode,
    /// All zones keep a node that is not Joiner's, so they all count.
    SpreadOverZones,
    Protected,
}

struct Replica {
    app: usize,
    node: String,
}

struct World {
    /// CPUs and price, by name.
    types: BTreeMap<String, (u32, f64)>,
    /// Milli-CPU and rule.
    apps: Vec<(u32, Rule)>,
    /// Type and zone, by name.
    nodes: BTreeMap<String, (String, String)>,
    pods: Vec<Replica>,
}

impl World {
    fn random(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let types = [2, 3, 4, 8, 16]
            .map(|cpus| (format!("c{cpus}"), (cpus, f64::from(cpus * rng.random_range(40..70)) / 1000.0)));
        let rules = [Rule::None, Rule::None, Rule::None, Rule::OnePerNode, Rule::SpreadOverZones];
        let mut apps =
            (0..10).map(|_| (100 * rng.random_range(1..20), rules[rng.random_range(0..rules.len())])).collect_vec();
        apps.push((100, Rule::Protected));
        let mut world = Self { types: types.clone().into(), apps, nodes: BTreeMap::new(), pods: Vec::new() };
        for number in 0..rng.random_range(3..16) {
            let node = format!("n{number}");
            let (name, _) = &types[rng.random_range(0..types.len())];
            world.nodes.insert(node.clone(), (name.clone(), ZONES[rng.random_range(0..3)].to_owned()));
            for _ in 0..rng.random_range(0..9) {
                world.pods.push(Replica { app: rng.random_range(0..world.apps.len()), node: node.clone() });
                if !world.is_sound(&node) {
                    world.pods.pop();
                }
            }
        }
        world
    }

    fn on(&self, node: &str) -> impl Iterator<Item = &Replica> {
        self.pods.iter().filter(move |pod| pod.node == node)
    }

    fn is_sound(&self, node: &str) -> bool {
        self.on(node).map(|pod| self.apps[pod.app].0).sum::<u32>() <= 1000 * self.types[&self.nodes[node].0].0
            && self.on(node).map(|pod| pod.app).filter(|app| self.apps[*app].1 == Rule::OnePerNode).all_unique()
    }

    fn skew(&self, app: usize) -> usize {
        let in_zone =
            |zone: &str| self.pods.iter().filter(|pod| pod.app == app && self.nodes[&pod.node].1 == zone).count();
        let counts = ZONES.map(in_zone);
        counts.iter().max().unwrap() - counts.iter().min().unwrap()
    }

    fn price(&self) -> f64 {
        self.nodes.values().map(|(name, _)| self.types[name].1).sum()
    }

    fn fleet(&self) -> Fleet {
        let catalog = self.types.iter().map(|(name, (cpus, price))| instance_type(name, *cpus, *price));
        let mut fleet = Fleet::new()
            .selling(catalog.collect())
            .pool(consolidating(json!([{"nodes": format!("{BUDGET_PERCENT}%")}])));
        for (name, (instance_type, zone)) in &self.nodes {
            let mut one =
                Fleet { objects: Vec::new(), ..fleet.clone() }.node(name, instance_type, &[]).labelled("", ZONE, zone);
            fleet.objects.append(&mut one.objects);
        }
        fleet.objects.extend(ZONES.map(|zone| node(zone, zone, "0")));
        for (index, Replica { app, node }) in self.pods.iter().enumerate() {
            let ((milli_cpu, rule), app) = (self.apps[*app], format!("app-{app}"));
            let replica = running(pod(&format!("p{index}"), &format!("{milli_cpu}m")), node)
                .with(json!({"metadata": {"labels": {"app": app}}}));
            fleet.objects.push(match rule {
                Rule::None => replica,
                Rule::OnePerNode => replica.with_spec(required("podAntiAffinity", &app, HOSTNAME)),
                Rule::SpreadOverZones => replica.with_spec(spreading(spread(&app, ZONE))),
                Rule::Protected => replica.with(annotated(DO_NOT_DISRUPT, "true")),
            });
        }
        fleet
    }

    /// Returns how many pods moved.
    fn carry_out(&mut self, planned: &Value, number: usize) -> usize {
        let new_name = |index: usize| format!("m{number}-{index}");
        for (index, claim) in items(&planned["nodeClaims"]).iter().enumerate() {
            self.nodes
                .insert(new_name(index), (text(&claim["instanceType"]).to_owned(), text(&claim["zone"]).to_owned()));
        }
        for placement in items(&planned["placements"]) {
            let pod = &mut self.pods[text(&placement["pod"]).trim_start_matches("default/p").parse::<usize>().unwrap()];
            assert!(self.apps[pod.app].1 != Rule::Protected && items(&planned["nodes"]).contains(&json!(pod.node)));
            pod.node = placement["nodeClaim"]
                .as_u64()
                .map_or(text(&placement["node"]).to_owned(), |index| new_name(index as usize));
        }
        for node in items(&planned["nodes"]).iter().map(text) {
            assert!(self.nodes.remove(node).is_some() && self.on(node).next().is_none());
        }
        items(&planned["placements"]).len()
    }
}

#[test]
fn a_steady_workload_comes_to_rest_and_no_move_undoes_another() {
    let (mut moves, mut replacements) = (0, 0);
    for seed in 0..40 {
        let mut world = World::random(seed);
        let types = |world: &World| world.nodes.values().map(|(name, _)| name.clone()).sorted().collect_vec();
        let mut fleets = BTreeSet::from([types(&world)]);
        for round in 0.. {
            let decision = world.fleet().decide(&[]);
            if decision.moves().is_empty() {
                break;
            }
            assert!(round < 20, "seed {seed} does not come to rest");
            assert!(decision.removed().len() <= (world.nodes.len() * BUDGET_PERCENT).div_ceil(100), "seed {seed}");
            let per_eviction = THRESHOLD * world.price() / (world.nodes.len() + world.pods.len()) as f64;
            let spread = (0..world.apps.len()).filter(|app| world.apps[*app].1 == Rule::SpreadOverZones);
            let skews = spread.map(|app| (app, world.skew(app))).collect_vec();
            for planned in decision.moves() {
                let before = world.price();
                let evictions = world.carry_out(planned, moves);
                let saving = before - world.price();
                assert!(saving > 0.0 && saving + 1e-9 >= per_eviction * evictions as f64, "seed {seed}: {planned}");
                assert!(fleets.insert(types(&world)), "seed {seed} has had this fleet before");
                moves += 1;
                replacements += items(&planned["nodeClaims"]).len();
            }
            assert!(world.nodes.keys().all(|node| world.is_sound(node)), "seed {seed}");
            assert!(skews.iter().all(|(app, before)| world.skew(*app) <= *before.max(&1)), "seed {seed}");
        }
    }
    assert!(moves > 100 && replacements > 40, "the fleets are too tame: {moves} moves, {replacements} replacements");
}
