//! A kubelet and a containerd in namespaces of their own. Their only way out is a relay to the API server.

use std::fs::File;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Command;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::harness::*;

const SCRIPT: &str = "e2e/cluster_api/rig/machine.sh";

pub struct RealMachine {
    process: Option<Process>,
    name: String,
}

fn script(action: &str) -> Command {
    let mut command = Command::new(in_project(SCRIPT));
    command.arg(action).env("KUBELET", tool("kubelet").get_program());
    command
}

/// What this host lacks for real machines.
pub fn why_impossible() -> Option<String> {
    let output = script("check").output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).trim().to_owned())
}

impl RealMachine {
    /// `folder` has the kubeconfig. The machine sees its subfolder `shared` as `/var/shared`.
    pub fn start(name: &str, provider_id: &str, server: Ipv4Addr, folder: &Path) -> Self {
        let process =
            Process::start(script("run").args([name, provider_id]).arg(folder), &folder.join(format!("{name}.log")));
        wait_until("the machine's network", || process.log().contains("network is up"));
        let namespace = File::open(format!("/proc/{}/ns/net", process.id())).unwrap();
        // A socket stays in the namespace in which it was made.
        let listener = std::thread::spawn(move || {
            move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            TcpListener::bind((server, 16443)).unwrap()
        });
        let listener = listener.join().unwrap();
        std::thread::spawn(move || {
            for (inner, outer) in
                listener.incoming().filter_map(|inner| Some((inner.ok()?, TcpStream::connect((server, 16443)).ok()?)))
            {
                for (mut from, mut to) in [(inner.try_clone().unwrap(), outer.try_clone().unwrap()), (outer, inner)] {
                    std::thread::spawn(move || {
                        std::io::copy(&mut from, &mut to).map(drop).and(to.shutdown(Shutdown::Both))
                    });
                }
            }
        });
        Self { process: Some(process), name: name.to_owned() }
    }
}

impl Drop for RealMachine {
    fn drop(&mut self) {
        self.process = None;
        script("clean").arg(&self.name).status().ok();
    }
}
