//! Churn for a long time, with names that never repeat.

use std::time::{Duration, Instant};

use super::*;

/// Memory may wander by this much between the first and the last third.
const MOST_GROWTH: f64 = 1.1;

fn resident_kib(joiner: &Joiner) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", joiner.process.id())).unwrap();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap().trim().trim_end_matches(" kB").parse().unwrap()
}

#[test]
#[ignore = "it takes SOAK_MINUTES, which is 30 unless it is set"]
fn memory_and_the_number_of_series_stay_flat() {
    let cluster = Cluster::start();
    let joiner = cluster.joiner_with(&catalog(), &[]);
    cluster.create_all([
        &class(),
        &pool("default").with(consolidating(json!([{"nodes": "50%"}]))),
        &deployment("steady", 4, "500m"),
    ]);
    let (start, mut samples) = (Instant::now(), Vec::new());
    while start.elapsed() < Duration::from_mins(setting("SOAK_MINUTES", 30)) {
        let app = format!("wave-{}", samples.len());
        let unfit = pod(&format!("unfit-{}", samples.len()), "99");
        cluster.create_all([&deployment(&app, 60, "450m"), &unfit]);
        cluster.until_running(&app, 60);
        scale(&cluster, &app, 20);
        wait_until("a consolidation", || cluster.fleet().len() <= 10);
        [object("Deployment", &app), unfit].iter().for_each(|each| cluster.delete(each));
        wait_until("the fleet to shrink", || {
            cluster.fleet().len() <= 2 && is_calm(&cluster) && cluster.list("Pod").len() == 4
        });
        // How many single objects there are at this moment is chance, so their series are counted apart.
        let (body, objects) = (joiner.fetch("/metrics").1, ["node_name=", "name=\"default-"]);
        let series = body.lines().filter(|line| !line.starts_with('#'));
        let (single, lasting): (Vec<&str>, Vec<&str>) =
            series.partition(|line| objects.iter().any(|label| line.contains(label)));
        assert!(single.len() < 120 && !body.contains(&app), "{single:?}");
        samples.push([resident_kib(&joiner), lasting.len() as f64]);
        let claims = joiner.metric("karpenter_nodeclaims_created_total");
        println!(
            "{:.0?}: {:?} KiB and series, {} of single objects, {claims} claims",
            start.elapsed(),
            samples.last(),
            single.len()
        );
    }
    let third = samples.len() / 3;
    for measure in 0..2 {
        let peak = |part: &[[f64; 2]]| part.iter().map(|sample| sample[measure]).fold(0.0, f64::max);
        assert!(peak(&samples[2 * third..]) <= MOST_GROWTH * peak(&samples[..third]), "{samples:?}");
    }
}
