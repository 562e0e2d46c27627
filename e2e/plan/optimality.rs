//! Small batches get the cheapest plan there is, and large ones a valid plan near the bound.

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::harness::*;

#[derive(Clone, Copy, Debug)]
struct Size {
    milli_cpu: u32,
    mib: u32,
}

#[derive(Clone, Copy, Debug)]
struct Replica {
    app: usize,
    size: Size,
    is_solitary: bool,
}

struct Case {
    types: Vec<(Size, f64)>,
    pods: Vec<Replica>,
}

impl Case {
    fn random(seed: u64, apps: usize, most_replicas: usize) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut types = Vec::new();
        for cpus in [2, 3, 4, 8, 16] {
            let size = Size { milli_cpu: cpus * 1000, mib: cpus * 1024 * rng.random_range(2..=4) };
            types.push((size, f64::from(cpus * rng.random_range(35..60) + size.mib / 400) / 1000.0));
        }
        let mut pods = Vec::new();
        for app in 0..apps {
            let size = Size { milli_cpu: 100 * rng.random_range(1..30), mib: 256 * rng.random_range(1..24) };
            pods.extend(vec![
                Replica { app, size, is_solitary: rng.random_bool(0.25) };
                rng.random_range(1..=most_replicas)
            ]);
        }
        Self { types, pods }
    }

    fn plan(&self) -> Plan {
        let listed = |(index, (size, price)): (usize, &(Size, f64))| {
            instance_type(&index.to_string(), size.milli_cpu / 1000, *price)
                .with(json!({"resources": {"memory": format!("{}Mi", size.mib + 10)}}))
        };
        let mut objects = vec![pool("default")];
        for replicas in self.pods.chunk_by(|a, b| a.app == b.app) {
            let (Replica { app, size, is_solitary }, count) = (replicas[0], replicas.len() as u32);
            let requests =
                requesting(json!({"cpu": format!("{}m", size.milli_cpu), "memory": format!("{}Mi", size.mib)}));
            let rule = if is_solitary { required("podAntiAffinity", &app.to_string(), HOSTNAME) } else { json!({}) };
            objects.push(deployment(&app.to_string(), count, "0").with_spec(requests).with_spec(rule));
        }
        plan_with(&self.types.iter().enumerate().map(listed).collect(), &objects, &[])
    }

    fn holds(room: Size, pods: &[Replica]) -> bool {
        pods.iter().map(|pod| pod.size.milli_cpu).sum::<u32>() <= room.milli_cpu
            && pods.iter().map(|pod| pod.size.mib).sum::<u32>() <= room.mib
            && pods.iter().filter(|pod| pod.is_solitary).map(|pod| pod.app).all_unique()
    }

    /// Tries every way to split the pods among nodes.
    fn brute_force(&self, next: usize, nodes: &mut Vec<Vec<Replica>>) -> f64 {
        let Some(pod) = self.pods.get(next) else {
            let prices = |pods: &[Replica]| {
                self.types.iter().filter(|(room, _)| Self::holds(*room, pods)).map(|(_, price)| *price).reduce(f64::min)
            };
            return nodes.iter().map(|pods| prices(pods).unwrap_or(f64::INFINITY)).sum();
        };
        nodes.push(Vec::new());
        let mut best = f64::INFINITY;
        for index in (0..nodes.len()).rev() {
            nodes[index].push(*pod);
            best = best.min(self.brute_force(next + 1, nodes));
            nodes[index].pop();
            nodes.pop_if(|last| last.is_empty());
        }
        best
    }

    fn assert_valid(&self, plan: &Plan) {
        let replica = |name: &Value| {
            let app: usize = text(name).split(['/', '-']).nth(1).unwrap().parse().unwrap();
            *self.pods.iter().find(|pod| pod.app == app).unwrap()
        };
        for node in plan.nodes() {
            let (room, _) = self.types[text(&node["instanceType"]).parse::<usize>().unwrap()];
            assert!(Self::holds(room, &items(&node["pods"]).iter().map(replica).collect_vec()), "{node}");
        }
        let placed = plan.nodes().iter().flat_map(|node| items(&node["pods"])).map(text).collect_vec();
        assert!(placed.len() == self.pods.len() && placed.iter().all_unique());
        assert!(plan.0["lowerBoundPerHour"].as_f64().unwrap() <= plan.price());
    }
}

#[test]
fn small_batches_cost_what_brute_force_finds() {
    for seed in 0..200 {
        let case = if seed % 2 == 0 { Case::random(seed, 8, 1) } else { Case::random(seed, 3, 3) };
        let (plan, best) = (case.plan(), case.brute_force(0, &mut Vec::new()));
        case.assert_valid(&plan);
        assert!((plan.price() - best).abs() < 1e-6, "seed {seed}: {} and not {best}", plan.price());
    }
}

#[test]
fn large_batches_are_valid_near_their_bound_and_always_the_same() {
    for (seed, apps, most_replicas) in [(1, 30, 60), (2, 150, 10), (3, 1500, 1)] {
        let case = Case::random(seed, apps, most_replicas);
        let plan = case.plan();
        case.assert_valid(&plan);
        let ratio = plan.price() / plan.0["lowerBoundPerHour"].as_f64().unwrap();
        assert!(ratio < 1.1, "seed {seed}: {ratio}");
        assert_eq!(plan.nodes(), case.plan().nodes());
    }
}
