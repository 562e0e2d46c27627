//! A running `joiner run`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use super::{Cluster, Process, Run, Value, binary, catalog, run, stream, text, wait_for, wait_until};

pub struct Joiner {
    pub process: Process,
}

impl Cluster {
    /// A Joiner that acts at once, with the usual catalog.
    pub fn joiner(&self, flags: &[&str]) -> Joiner {
        self.joiner_with(&catalog(), &[&["--disable-leader-election"], flags].concat())
    }

    pub fn joiner_with(&self, catalog: &Value, flags: &[&str]) -> Joiner {
        self.joiner_as("operator", catalog, flags)
    }

    /// A command other than `run`, under the role that can only read. It has the usual catalog, and `objects` in `in.json`.
    pub fn command(&self, objects: &[Value], arguments: &[&str]) -> Run {
        let kubeconfig = self.file("shadow.kubeconfig");
        let own = [
            "--kubeconfig",
            kubeconfig.to_str().unwrap(),
            "-n",
            "default",
            "--instance-types-file-path",
            "catalog.json",
        ];
        run(&[("in.json", &stream(objects)), ("catalog.json", &stream([&catalog()]))], &[arguments, &own].concat())
    }

    /// The JSON of a command that succeeds.
    #[track_caller]
    pub fn ask(&self, objects: &[Value], arguments: &[&str]) -> Value {
        let run = self.command(objects, &[arguments, &["-o", "json"]].concat());
        assert_eq!(run.code, Some(0), "{}", run.stderr);
        run.json()
    }

    /// `user` names a kubeconfig in the cluster's folder.
    pub fn joiner_as(&self, user: &str, catalog: &Value, flags: &[&str]) -> Joiner {
        let id: u32 = rand::random();
        let catalog_file = self.file(&format!("catalog-{id}.json"));
        std::fs::write(&catalog_file, catalog.to_string()).unwrap();
        let mut command = Command::new(binary());
        command
            .env_clear()
            .env("KUBECONFIG", self.file(&format!("{user}.kubeconfig")))
            .env("INSTANCE_TYPES_FILE_PATH", catalog_file);
        command.envs([("BATCH_IDLE_DURATION", "300ms"), ("METRICS_PORT", "0"), ("HEALTH_PROBE_PORT", "0")]);
        command.args(["run", "--bind-address", &self.address.to_string()]).args(flags);
        Joiner { process: Process::start(&mut command, &self.file(&format!("joiner-{id}.log"))) }
    }

    /// Waits until the scheduler has refused `count` pods, so that a Joiner that starts now plans them in one batch.
    pub fn until_refused(&self, count: usize) {
        let is_refused = |pod: &&Value| super::condition(pod, "PodScheduled")["reason"] == "Unschedulable";
        wait_until("the scheduler to refuse the pods", || self.list("Pod").iter().filter(is_refused).count() == count);
    }
}

impl Joiner {
    pub fn logged(&self, message: &str) -> Vec<Value> {
        let log = self.process.log();
        log.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|line| line["message"] == message)
            .collect()
    }

    #[track_caller]
    pub fn until_logged(&self, message: &str) -> Value {
        wait_for(message, || self.logged(message).pop())
    }

    /// The status and body of a probe or of the metrics.
    pub fn fetch(&self, path: &str) -> (u16, String) {
        let flag = if path == "/metrics" { "metrics-port" } else { "health-probe-port" };
        let listener = wait_for(flag, || self.logged("listening").into_iter().find(|line| line["flag"] == flag));
        let mut stream = TcpStream::connect(text(&listener["address"])).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    /// The sum of the series that start with `prefix`.
    pub fn metric(&self, prefix: &str) -> f64 {
        let (_, body) = self.fetch("/metrics");
        body.lines()
            .filter(|line| line.starts_with(prefix))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    /// Waits until the waiting pods have been planned for again, from start to finish.
    pub fn until_planned_again(&self, cluster: &Cluster) {
        let plans = || self.metric("karpenter_scheduler_scheduling_duration_seconds_count");
        for _ in 0..2 {
            let before = plans();
            let poke = serde_json::json!({"metadata": {"annotations": {"poke": before.to_string()}}});
            cluster.patch(&super::class(), poke);
            wait_until("another plan", || plans() > before);
        }
    }
}
