//! Records every version of some kinds from outside, so that a test can check what held at every moment.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::*;

const KINDS: [&str; 3] = ["Node", "NodeClaim", "Pod"];

struct Change {
    /// One etcd numbers all kinds, so these give the true order.
    version: u64,
    kind: &'static str,
    is_gone: bool,
    object: Value,
}

fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap()
}

pub struct Recorder {
    start: Moment,
    changes: Arc<Mutex<Vec<Change>>>,
}

/// The cluster between two writes.
#[derive(Clone, Default)]
pub struct Moment(BTreeMap<(&'static str, String), Value>);

impl Moment {
    pub fn of(objects: &[Value]) -> Self {
        let kind = |object: &Value| KINDS.into_iter().find(|kind| object["kind"] == *kind).unwrap();
        Self(objects.iter().map(|object| ((kind(object), name(object).to_owned()), object.clone())).collect())
    }

    fn apply(&mut self, change: &Change) {
        let key = (change.kind, name(&change.object).to_owned());
        if change.is_gone {
            self.0.remove(&key)
        } else {
            self.0.insert(key, change.object.clone())
        };
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |((own, _), _)| *own == kind).map(|(_, object)| object)
    }

    /// The nodes that use up a budget.
    pub fn disrupted_nodes(&self) -> usize {
        let is_deleted =
            |node: &Value| self.all("NodeClaim").any(|c| is_deleting(c) && c["status"]["nodeName"] == name(node));
        let initialized = self.all("Node").filter(|node| label(node, "karpenter.sh/initialized") == "true");
        initialized.filter(|node| has_taint(node, DISRUPTED) || is_deleting(node) || is_deleted(node)).count()
    }

    pub fn ready_pods(&self, app: &str) -> usize {
        self.all("Pod").filter(|pod| label(pod, "app") == app && is(pod, "Ready") && !is_deleting(pod)).count()
    }

    pub fn has_refused_pod(&self) -> bool {
        self.all("Pod").any(|pod| condition(pod, "PodScheduled")["reason"] == "Unschedulable")
    }
}

impl Recorder {
    pub fn start(cluster: &Cluster) -> Self {
        let mut recorder = Self { start: Moment::default(), changes: Arc::default() };
        for kind in KINDS {
            let list = cluster.call("GET", &collection(kind, ""), &Value::Null).unwrap();
            recorder.start.0.extend(
                items(&list["items"])
                    .iter()
                    .filter(|each| cluster.is_of_test(each))
                    .map(|each| ((kind, name(each).to_owned()), each.clone())),
            );
            let (api, changes, mut seen) =
                (cluster.another_client(), Arc::downgrade(&recorder.changes), version(&list));
            std::thread::spawn(move || {
                // It takes up where it left off if the server restarts.
                while changes.strong_count() > 0 {
                    api.watch(&format!("{}?watch=true&resourceVersion={seen}", collection(kind, "")), |event| {
                        if event["type"] == "ERROR" {
                            return false;
                        }
                        let Some(changes) = changes.upgrade() else { return false };
                        let (object, is_gone) = (event["object"].clone(), event["type"] == "DELETED");
                        seen = version(&object);
                        changes.lock().unwrap().extend(api.is_of_test(&object).then_some(Change {
                            version: seen,
                            kind,
                            is_gone,
                            object,
                        }));
                        true
                    });
                    std::thread::sleep(std::time::Duration::from_millis(100));
                }
            });
        }
        recorder
    }

    /// Measures every moment until now.
    pub fn measure<T>(&self, cluster: &Cluster, measure: impl Fn(&Moment) -> T) -> Vec<T> {
        wait_for("the recording to catch up", || {
            let now = KINDS.map(|kind| cluster.list(kind).iter().map(version).collect::<Vec<u64>>());
            let mut changes = self.changes.lock().unwrap();
            changes.sort_by_key(|change| change.version);
            let mut moment = self.start.clone();
            let mut values = vec![measure(&moment)];
            for change in changes.iter() {
                moment.apply(change);
                values.push(measure(&moment));
            }
            let sorted = |mut versions: Vec<u64>| {
                versions.sort_unstable();
                versions
            };
            (KINDS.map(|kind| sorted(moment.all(kind).map(version).collect())) == now.map(sorted)).then_some(values)
        })
    }

    pub fn most(&self, cluster: &Cluster, measure: impl Fn(&Moment) -> usize) -> usize {
        self.measure(cluster, measure).into_iter().max().unwrap()
    }

    pub fn least(&self, cluster: &Cluster, measure: impl Fn(&Moment) -> usize) -> usize {
        self.measure(cluster, measure).into_iter().min().unwrap()
    }

    pub fn ever(&self, cluster: &Cluster, holds: impl Fn(&Moment) -> bool) -> bool {
        self.measure(cluster, holds).contains(&true)
    }
}
