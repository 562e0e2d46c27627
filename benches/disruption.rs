//! Times one decision of `joiner plan` about a large running fleet: `cargo bench --bench disruption`.

mod workloads;

use std::collections::HashMap;
use std::path::Path;

use anyhow::Context;
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use self::workloads::{Batch, PLAIN, RUNS, catalog, manifests, plan};

const NODES: u32 = 5000;
const PODS: u32 = 100_000;

/// The fleet is bought for these pods, and then all but [`PODS`] of them go.
const PEAKS: [Batch; 4] = [
    Batch { name: "Half empty", pods: 2 * PODS, ..PLAIN },
    Batch { name: "A tenth empty", pods: PODS + PODS / 9, ..PLAIN },
    Batch { name: "Full", pods: PODS, ..PLAIN },
    Batch { name: "Half empty, all pods differ", pods: 2 * PODS, all_differ: true, ..PLAIN },
];

fn list(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn save(file: &Path, items: &[Value]) -> std::io::Result<()> {
    std::fs::write(file, json!({"kind": "List", "items": items}).to_string())
}

/// The objects of a cluster that runs `bought`, after a scale-down.
fn running(objects: Vec<Value>, bought: &Value, rng: &mut StdRng) -> Vec<Value> {
    let (workloads, mut objects): (Vec<Value>, Vec<Value>) =
        objects.into_iter().partition(|each| each["kind"] == "Deployment");
    let templates: HashMap<&str, &Value> = workloads
        .iter()
        .filter_map(|each| Some((each["metadata"]["name"].as_str()?, &each["spec"]["template"])))
        .collect();
    let mut pods = Vec::new();
    for (index, claim) in list(&bought["nodeClaims"]).iter().enumerate() {
        let name = format!("node-{index}");
        let mut metadata = json!({"name": name, "labels": claim["labels"]});
        metadata["labels"]["kubernetes.io/hostname"] = json!(name);
        let class = json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"});
        let status = json!({"allocatable": claim["allocatable"], "conditions": [{"type": "Ready", "status": "True"}]});
        objects.push(json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"providerID": name}, "status": status}));
        objects.push(json!({
            "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata,
            "spec": {"nodeClassRef": class, "requirements": []}, "status": {"providerID": name},
        }));
        pods.extend(
            list(&claim["pods"]).iter().filter_map(|pod| Some((pod.as_str()?.strip_prefix("default/")?, index))),
        );
    }
    pods.shuffle(rng);
    objects.extend(pods.into_iter().take(PODS as usize).filter_map(|(name, node)| {
        let mut pod = Value::clone(templates.get(name.rsplit_once('-')?.0)?);
        (pod["apiVersion"], pod["kind"]) = (json!("v1"), json!("Pod"));
        (pod["metadata"]["name"], pod["metadata"]["uid"]) = (json!(name), json!(name));
        pod["spec"]["nodeName"] = json!(format!("node-{node}"));
        Some(pod)
    }));
    objects
}

fn main() -> anyhow::Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let catalog_file = folder.join("catalog.json");
    std::fs::write(&catalog_file, catalog(&mut StdRng::seed_from_u64(0)).to_string())?;
    println!("| Fleet | Nodes | Seconds | Nodes removed | Nodes bought |\n|---|---|---|---|---|");
    for (index, peak) in PEAKS.into_iter().enumerate() {
        let (file, mut rng) = (folder.join(format!("fleet-{index}.json")), StdRng::seed_from_u64(1));
        let mut objects = manifests(peak, &mut rng);
        for pool in objects.iter_mut().filter(|each| each["kind"] == "NodePool") {
            // The cap includes the daemon.
            pool["metadata"]["annotations"] =
                json!({"joiner.sh/max-pods-per-node": (peak.pods / NODES + 1).to_string()});
        }
        save(&file, &objects)?;
        let bought = plan(&file, &catalog_file)?;
        save(&file, &running(objects, &bought, &mut rng))?;

        let decisions: Vec<Value> =
            (0..RUNS).map(|_| plan(&file, &catalog_file).map(|mut all| all["disruption"].take())).try_collect()?;
        let mut seconds: Vec<f64> =
            decisions.iter().map(|each| each["solveSeconds"].as_f64().context("no time")).try_collect()?;
        seconds.sort_by(f64::total_cmp);
        let count =
            |field: &str| list(&decisions[0]["moves"]).iter().map(|each| list(&each[field]).len()).sum::<usize>();
        let nodes = list(&bought["nodeClaims"]).len();
        println!(
            "| {} | {nodes} | {:.2} | {} | {} |",
            peak.name,
            seconds[RUNS / 2],
            count("nodes"),
            count("nodeClaims")
        );
    }
    Ok(())
}
