//! An HTTP server of a test's own, on loopback.

use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use tokio::runtime::{Builder, Runtime};

pub struct Server {
    pub address: SocketAddr,
    _runtime: Runtime,
}

impl Server {
    pub fn start(routes: impl Future<Output = Router>) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
        let address = listener.local_addr().unwrap();
        runtime.spawn(axum::serve(listener, runtime.block_on(routes)).into_future());
        Self { address, _runtime: runtime }
    }
}
