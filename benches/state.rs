//! The operator's peak memory for a large cluster, through a relist: `cargo bench --bench state`.
//!
//! A stand-in API server on loopback makes the objects up as they are listed, and refuses every write.

use std::collections::HashMap;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use itertools::Itertools;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;

const NODES: usize = 5000;
const PODS: usize = 150_000;
const REPLICAS: usize = 15;
const TIME: &str = "2026-01-01T00:00:00Z";

fn metadata(name: &str, index: usize) -> Value {
    json!({"name": name, "uid": format!("{index:08x}-0000-4000-8000-{:012x}", name.len()), "resourceVersion": "12345678", "creationTimestamp": TIME})
}

fn conditions(kinds: &[&str]) -> Value {
    kinds
        .iter()
        .map(|kind| json!({"type": kind, "status": "True", "reason": kind, "lastTransitionTime": TIME}))
        .collect()
}

/// The last pod fits nowhere, so that the operator also takes snapshots and plans.
fn pod(index: usize) -> Value {
    let app = format!("service-{}", index / REPLICAS);
    let mut metadata = metadata(&format!("{app}-5d8f7c9b6d-{index:05x}"), index);
    metadata["namespace"] = format!("team-{}", index / REPLICAS % 200).into();
    metadata["labels"] =
        json!({"app.kubernetes.io/name": app, "app.kubernetes.io/version": "1.2.3", "pod-template-hash": "5d8f7c9b6d"});
    metadata["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{app}-5d8f7c9b6d"), "controller": true}]);
    metadata["managedFields"] = json!([{"manager": "kubelet", "fieldsV1": {"f:padding": "x".repeat(2500)}}]);
    let is_stuck = index == PODS;
    let requests =
        json!({"cpu": if is_stuck { "9999" } else { "100m" }, "memory": format!("{}Mi", 64 + index / REPLICAS % 400)});
    let env: Value = (0..12)
        .map(|number| json!({"name": format!("SETTING_{number}"), "value": "a value of ordinary length"}))
        .collect();
    let spread = json!({"labelSelector": {"matchLabels": {"app.kubernetes.io/name": app}}, "topologyKey": "topology.kubernetes.io/zone", "maxSkew": 1});
    let refused = json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
    json!({
        "metadata": metadata,
        "spec": {
            "nodeName": if is_stuck { String::new() } else { format!("node-{}", index % NODES) },
            "containers": [{"name": "main", "image": "pause", "env": env, "resources": {"requests": requests}}],
            "tolerations": (["not-ready", "unreachable"].map(|key| json!({"key": format!("node.kubernetes.io/{key}"), "operator": "Exists"}))),
            "topologySpreadConstraints": [spread],
        },
        "status": if is_stuck { refused } else { json!({"phase": "Running", "startTime": TIME, "conditions": conditions(&["PodScheduled", "Ready"])}) },
    })
}

fn machine(index: usize) -> (Value, Value) {
    let mut metadata = metadata(&format!("node-{index}"), index);
    let own = [
        ("kubernetes.io/hostname", format!("node-{index}")),
        ("topology.kubernetes.io/zone", format!("zone-{}", index % 3)),
    ];
    let fixed = [
        ("karpenter.sh/registered", "true"),
        ("karpenter.sh/initialized", "true"),
        ("karpenter.sh/nodepool", "default"),
    ];
    let more = (0..20).map(|number| (format!("example.com/label-{number}"), "value".to_owned()));
    let labels = own
        .into_iter()
        .chain(fixed.map(|(key, value)| (key, value.to_owned())))
        .map(|(key, value)| (key.to_owned(), value));
    metadata["labels"] = labels.chain(more).collect();
    metadata["finalizers"] = json!(["karpenter.sh/termination"]);
    let size = json!({"cpu": "16", "memory": "64Gi", "pods": "110", "ephemeral-storage": "100Gi"});
    (
        metadata,
        json!({"capacity": size, "allocatable": size, "conditions": conditions(&["Launched", "Registered", "Initialized", "Ready"])}),
    )
}

fn node(index: usize) -> Value {
    let (metadata, status) = machine(index);
    json!({"metadata": metadata, "spec": {"providerID": format!("kwok://node-{index}")}, "status": status})
}

fn spec(requirements: Value) -> Value {
    json!({"nodeClassRef": {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"}, "requirements": requirements})
}

fn claim(index: usize) -> Value {
    let (mut metadata, mut status) = machine(index);
    let pods = (index..PODS)
        .step_by(NODES)
        .map(|pod| format!("service-{}-5d8f7c9b6d-{pod:05x}", pod / REPLICAS))
        .collect_vec();
    metadata["annotations"] = json!({"joiner.sh/plan": json!({"pods": {"team": pods}}).to_string()});
    status["providerID"] = format!("kwok://node-{index}").into();
    let types = (index % 300..600).map(|number| format!("type-{number}")).collect_vec();
    json!({"metadata": metadata, "spec": spec(json!([{"key": "node.kubernetes.io/instance-type", "operator": "In", "values": types}])), "status": status})
}

struct Server {
    /// Watches that have begun, which shows that their listing is complete.
    watches: AtomicUsize,
    /// Ends every watch with an error that forces a new listing.
    expiry: watch::Sender<()>,
}

async fn answer(State(server): State<Arc<Server>>, method: Method, uri: Uri) -> (StatusCode, String) {
    let query: HashMap<&str, &str> =
        uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('=')).collect();
    let failure = |code: u16| json!({"kind": "Status", "status": "Failure", "code": code, "reason": "", "message": ""});
    if method != Method::GET {
        return (StatusCode::CONFLICT, failure(409).to_string());
    }
    let (count, make): (usize, fn(usize) -> Value) = match uri.path().rsplit('/').next() {
        Some("pods") => (PODS + 1, pod),
        Some("nodes") => (NODES, node),
        Some("nodeclaims") => (NODES, claim),
        Some("nodepools") => {
            (1, |_| json!({"metadata": metadata("default", 0), "spec": {"template": {"spec": spec(json!([]))}}}))
        }
        Some("kwoknodeclasses") => (1, |_| json!({"metadata": metadata("default", 0)})),
        _ => (0, |_| Value::Null),
    };
    if query.contains_key("watch") {
        let mut expiry = server.expiry.subscribe();
        server.watches.fetch_add(usize::from(count >= NODES), Ordering::SeqCst);
        expiry.changed().await.ok();
        return (StatusCode::OK, format!("{}\n", json!({"type": "ERROR", "object": failure(410)})));
    }
    let number = |key: &str| query.get(key).and_then(|text| text.parse::<usize>().ok());
    let start = number("continue").unwrap_or(0);
    let end = count.min(start + number("limit").unwrap_or(count));
    let metadata = json!({"resourceVersion": "12345679", "continue": (end < count).then(|| end.to_string())});
    (StatusCode::OK, format!(r#"{{"metadata":{metadata},"items":[{}]}}"#, (start..end).map(make).join(",")))
}

struct Operator(Child);

impl Drop for Operator {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

impl Operator {
    async fn until(&mut self, step: &str, holds: impl Fn() -> bool) -> anyhow::Result<()> {
        let start = Instant::now();
        while !holds() {
            ensure!(self.0.try_wait()?.is_none() && start.elapsed() < Duration::from_mins(5), "{step} did not come");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<u64>().ok());
        println!("| {step} | {} |", peak.context("no VmHWM")? / 1024);
        Ok(())
    }
}

fn scrape(port: u16) -> String {
    use std::io::{Read, Write};
    let mut text = String::new();
    let stream = std::net::TcpStream::connect(("127.0.0.1", port));
    stream
        .and_then(|mut stream| {
            stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut text))
        })
        .ok();
    text
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let metrics_port = TcpListener::bind("127.0.0.1:0").await?.local_addr()?.port();
    let kubeconfig = tempfile::NamedTempFile::new()?;
    let settings = json!({
        "current-context": "bench", "contexts": [{"name": "bench", "context": {"cluster": "bench"}}],
        "clusters": [{"name": "bench", "cluster": {"server": format!("http://{}", listener.local_addr()?)}}],
    });
    std::fs::write(&kubeconfig, settings.to_string())?;
    let server = Arc::new(Server { watches: AtomicUsize::new(0), expiry: watch::Sender::new(()) });
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer).with_state(server.clone())).into_future());

    let mut command = Command::new(env!("CARGO_BIN_EXE_joiner"));
    command
        .env_clear()
        .env("KUBECONFIG", kubeconfig.path())
        .env("METRICS_PORT", metrics_port.to_string())
        .stdout(Stdio::null());
    command.args([
        "run",
        "--disable-leader-election",
        "--kwok-external-kubelet",
        "--bind-address=127.0.0.1",
        "--health-probe-port=0",
    ]);
    let mut operator = Operator(command.spawn()?);
    let watches = || server.watches.load(Ordering::SeqCst);
    println!("| {PODS} pods on {NODES} nodes | Peak MiB so far |\n|---|---|");
    operator.until("First listing", || watches() >= 3).await?;
    server.expiry.send(())?;
    operator.until("Relist", || watches() >= 6).await?;
    operator
        .until("A plan, and a scrape of every pod's metrics", || {
            scrape(metrics_port).contains("unschedulable_pods_count{controller=\"provisioner\"} 1")
        })
        .await
}
