//! Stands between Joiner and the API server, to record its writes and to make requests go wrong.

use std::sync::{Arc, Mutex, OnceLock};

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::response::Response;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use tokio::sync::broadcast;

use super::api::connect;
use super::{Cluster, Server, json};

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    /// The request is not passed on, and gets this status.
    Refused(u16),
    /// It is passed on, and the connection breaks.
    ReplyLost,
    /// It is not passed on, and seems to succeed.
    Swallowed,
    /// It is passed on only after [`Proxy::release`].
    Held,
}

struct Trap {
    /// A part of the method and path of the requests that it is for.
    target: String,
    /// How many of those pass first, and how many it then catches.
    passing: u32,
    catching: u32,
    mishap: Mishap,
}

struct Shared {
    writes: Mutex<Vec<String>>,
    trap: Mutex<Option<Trap>>,
    /// The path whose watches deliver nothing.
    muted: Arc<OnceLock<String>>,
    /// With whether the watch has expired, or merely ends.
    cuts: broadcast::Sender<bool>,
    /// Each request that is held listens here.
    releases: broadcast::Sender<()>,
}

pub struct Proxy {
    shared: Arc<Shared>,
    _server: Server,
}

impl Proxy {
    /// A Joiner that runs as `<user>-proxied` goes through it.
    pub fn start(cluster: &Cluster, user: &str) -> Self {
        let kubeconfig = std::fs::read_to_string(cluster.file(&format!("{user}.kubeconfig"))).unwrap();
        let shared = Arc::new(Shared {
            writes: Mutex::default(),
            trap: Mutex::default(),
            muted: Arc::default(),
            cuts: broadcast::Sender::new(4),
            releases: broadcast::Sender::new(1),
        });
        let own = shared.clone();
        let server = Server::start(async {
            let client = connect(&kubeconfig).await;
            Router::new().fallback(async move |request: Request| own.relay(&client, request).await)
        });
        let proxied = json!({
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", server.address)}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "namespace": "kube-system"}}],
        });
        std::fs::write(cluster.file(&format!("{user}-proxied.kubeconfig")), proxied.to_string()).unwrap();
        Self { shared, _server: server }
    }

    /// The method and path of every request so far that was no read.
    pub fn writes(&self) -> Vec<String> {
        self.shared.writes.lock().unwrap().clone()
    }

    pub fn set_trap(&self, target: &str, passing: u32, catching: u32, mishap: Mishap) {
        *self.shared.trap.lock().unwrap() = Some(Trap { target: target.to_owned(), passing, catching, mishap });
    }

    pub fn has_sprung(&self) -> bool {
        self.shared.trap.lock().unwrap().is_none()
    }

    /// Whether a request is held whose sender still waits for the answer.
    pub fn is_holding(&self) -> bool {
        self.shared.releases.receiver_count() > 0
    }

    pub fn release(&self) {
        self.shared.releases.send(()).unwrap();
    }

    /// From now on, the watches of the path stay open and deliver nothing.
    pub fn mute_watches(&self, path: &str) {
        self.shared.muted.set(path.to_owned()).unwrap();
    }

    /// Returns how many there were.
    pub fn cut_watches(&self, have_expired: bool) -> usize {
        self.shared.cuts.send(have_expired).unwrap_or(0)
    }
}

fn status(code: u16) -> String {
    let reason = if code == 410 { "Expired" } else { "Injected" };
    // As with a cloud's request IDs, no two texts are alike.
    let message = format!("{reason} ({:x})", rand::random::<u64>());
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message}).to_string()
}

fn reply(code: u16, body: impl Into<Body>) -> Response {
    Response::builder().status(code).header("content-type", "application/json").body(body.into()).unwrap()
}

/// The connection breaks after the status.
pub fn broken_reply() -> Response {
    reply(200, Body::from_stream(futures::stream::iter([Err::<Bytes, _>(std::io::Error::other("cut"))])))
}

impl Shared {
    fn catch(&self, line: &str) -> Option<Mishap> {
        let mut slot = self.trap.lock().unwrap();
        let trap = slot.as_mut().filter(|trap| line.contains(&trap.target))?;
        let mishap = (trap.passing == 0).then_some(trap.mishap);
        (trap.passing, trap.catching) = (trap.passing.saturating_sub(1), trap.catching - u32::from(mishap.is_some()));
        slot.take_if(|trap| trap.catching == 0);
        mishap
    }

    async fn relay(&self, client: &kube::Client, request: Request) -> Response {
        let (mut head, body) = request.into_parts();
        let Ok(body) = to_bytes(body, usize::MAX).await else { return broken_reply() };
        let (line, is_watch) =
            (format!("{} {} ", head.method, head.uri.path()), head.uri.to_string().contains("watch=true"));
        self.writes.lock().unwrap().extend((head.method != "GET").then(|| line.clone()));
        let mishap = if is_watch { None } else { self.catch(&line) };
        match mishap {
            Some(Mishap::Refused(code)) => return reply(code, status(code)),
            // Joiner takes a reply into its state, where an echo would stay as an object that no watch ever removes.
            Some(Mishap::Swallowed) => return reply(201, json!({"metadata": {"name": "swallowed"}}).to_string()),
            Some(Mishap::Held) => self.releases.subscribe().recv().await.unwrap(),
            _ => {}
        }
        head.headers.remove("host");
        let (muted, path) = (self.muted.clone(), head.uri.path().to_owned());
        let mut cuts = self.cuts.subscribe();
        let Ok(answer) = client.send(http::Request::from_parts(head, body.to_vec().into())).await else {
            return broken_reply();
        };
        let (code, body) = (answer.status().as_u16(), Body::new(answer.into_body()));
        if !is_watch {
            return match to_bytes(body, usize::MAX).await {
                Ok(bytes) if !matches!(mishap, Some(Mishap::ReplyLost)) => reply(code, bytes),
                _ => broken_reply(),
            };
        }
        let lines = body.into_data_stream().map_err(std::io::Error::other).into_async_read().lines();
        let lines = lines.try_filter(move |_| std::future::ready(muted.get() != Some(&path)));
        let mut lines = Box::pin(lines.map_ok(|line| line + "\n"));
        let (mut sender, events) = futures::channel::mpsc::unbounded();
        tokio::spawn(async move {
            while !sender.is_closed() {
                let (event, is_last) = tokio::select! {
                    line = lines.next() => match line { Some(line) => (line, false), None => return },
                    cut = cuts.recv() => match cut {
                        Ok(true) => (Ok(format!("{{\"type\": \"ERROR\", \"object\": {}}}\n", status(410))), true),
                        _ => (Err(std::io::Error::other("cut")), true),
                    },
                };
                if sender.unbounded_send(event).is_err() || is_last {
                    sender.disconnect();
                }
            }
        });
        reply(code, Body::from_stream(events))
    }
}
