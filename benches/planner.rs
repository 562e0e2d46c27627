//! Times `joiner plan` on generated batches: `cargo bench --bench planner`.

mod workloads;

use std::path::Path;

use anyhow::Context;
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use self::workloads::{Batch, PLAIN, RUNS, catalog, manifests, plan};

const BATCHES: [Batch; 5] = [
    PLAIN,
    Batch { name: "1,000 pods", pods: 1000, ..PLAIN },
    Batch { name: "100,000 pods", pods: 100_000, ..PLAIN },
    Batch { name: "10,000 pods that all differ", all_differ: true, ..PLAIN },
    Batch { name: "10,000 pods, 20 NodePools", pools: 20, ..PLAIN },
];

fn main() -> anyhow::Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let catalog_file = folder.join("catalog.json");
    std::fs::write(&catalog_file, catalog(&mut StdRng::seed_from_u64(0)).to_string())?;
    println!("| Batch | Seconds | Nodes | Price / own bound |\n|---|---|---|---|");
    for (index, batch) in BATCHES.into_iter().enumerate() {
        let file = folder.join(format!("batch-{index}.json"));
        let list = json!({"kind": "List", "items": manifests(batch, &mut StdRng::seed_from_u64(1))});
        std::fs::write(&file, list.to_string())?;
        let plans: Vec<Value> = (0..RUNS).map(|_| plan(&file, &catalog_file)).collect::<Result<_, _>>()?;
        let number = |plan: &Value, field: &str| plan[field].as_f64().with_context(|| format!("no {field}"));
        let mut seconds: Vec<f64> = plans.iter().map(|plan| number(plan, "solveSeconds")).collect::<Result<_, _>>()?;
        seconds.sort_by(f64::total_cmp);
        let nodes = plans[0]["nodeClaims"].as_array().map_or(0, Vec::len);
        let ratio = number(&plans[0], "pricePerHour")? / number(&plans[0], "lowerBoundPerHour")?;
        println!("| {} | {:.2} | {nodes} | {ratio:.3} |", batch.name, seconds[RUNS / 2]);
    }
    Ok(())
}
