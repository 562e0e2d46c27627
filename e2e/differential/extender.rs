//! A scheduler extender. The scheduler sends it the nodes that passed its own filters, which is the verdict to compare.

use std::collections::{BTreeSet, HashMap};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::extract::State;
use axum::{Json, Router};
use parking_lot::Mutex;
use tokio::runtime::Runtime;

use crate::harness::*;

#[derive(Default)]
pub struct Notes {
    /// By pod: the nodes that the scheduler last found feasible.
    pub feasible: HashMap<String, BTreeSet<String>>,
    /// By pod: the one node that it may go to. Daemons may go anywhere, and other pods nowhere.
    pub allowed: HashMap<String, String>,
}

pub struct Extender {
    pub address: SocketAddr,
    pub notes: Arc<Mutex<Notes>>,
    _runtime: Runtime,
}

pub fn key(pod: &Value) -> String {
    format!("{}/{}", namespace(pod), name(pod))
}

impl Extender {
    pub fn start(address: Ipv4Addr) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind((address, 0))).unwrap();
        let (address, notes) = (listener.local_addr().unwrap(), Arc::default());
        let routes = Router::new().route("/filter", axum::routing::post(filter)).with_state(Arc::clone(&notes));
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { address, notes, _runtime: runtime }
    }
}

async fn filter(State(notes): State<Arc<Mutex<Notes>>>, Json(request): Json<Value>) -> Json<Value> {
    let (pod, mut notes) = (&request["Pod"], notes.lock());
    let feasible: BTreeSet<String> = items(&request["NodeNames"]).iter().map(|node| text(node).to_owned()).collect();
    let is_allowed = |node: &&String| namespace(pod) == "daemons" || notes.allowed.get(&key(pod)) == Some(node);
    let reply = json!({"NodeNames": feasible.iter().filter(is_allowed).collect::<Vec<_>>()});
    notes.feasible.insert(key(pod), feasible);
    Json(reply)
}
