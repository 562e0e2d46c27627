//! A real control plane, on a loopback address of its own.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Api, Edit, Process, Value, collection, in_project, items, json, object, wait_for, wait_until};

/// Joiner runs as this user, and so under the role that is shipped.
const JOINER_USER: &str = "system:serviceaccount:kube-system:joiner";

pub struct Cluster {
    api: Api,
    pub scheduler: Option<Process>,
    servers: Vec<Process>,
    pub address: Ipv4Addr,
    /// Keeps other tests off this address.
    _reservation: TcpListener,
    folder: TempDir,
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

pub fn read_manifests(path: &Path) -> Vec<Value> {
    serde_saphyr::from_multiple(&std::fs::read_to_string(path).unwrap()).unwrap()
}

pub fn tool(name: &str) -> Command {
    let tools = std::env::var_os("TOOLS_DIR").map_or(in_project(".tools"), PathBuf::from);
    Command::new(tools.join("bin").join(name))
}

impl Cluster {
    /// With Joiner's CRDs and role, a scheduler and a controller manager.
    pub fn start() -> Self {
        let mut cluster = Self::api_server(&["ServiceAccount"]);
        cluster.install_crds();
        cluster.create_all(&read_manifests(&in_project("config/rbac.yaml")));
        cluster.start_scheduler();
        // Without kubelets and CSI drivers, the attach controller would remove the attachments that tests make.
        let controllers = ["--controllers=*,-attachdetach", "--node-monitor-grace-period=24h"];
        cluster.servers.push(cluster.component("kube-controller-manager", &controllers));
        cluster
    }

    pub fn start_scheduler(&mut self) {
        self.scheduler = Some(self.component("kube-scheduler", &[]));
    }

    /// etcd and the API server alone.
    pub fn api_server(disabled_plugins: &[&str]) -> Self {
        let (address, reservation) = wait_for("a free address", || {
            let address = Ipv4Addr::new(127, rand::random_range(64..255), rand::random(), rand::random_range(1..255));
            Some((address, TcpListener::bind((address, 16000)).ok()?))
        });
        let folder = tempfile::tempdir().unwrap();
        let file = |name: &str| folder.path().join(name).display().to_string();
        let mut tokens = String::new();
        for (short, user, group) in
            [("admin", "admin", "system:masters"), ("operator", JOINER_USER, "system:serviceaccounts")]
        {
            let token = format!("{:032x}", rand::random::<u128>());
            tokens += &format!("{token},{user},{short},{group}\n");
            let kubeconfig = json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "test",
                "clusters": [{"name": "test", "cluster": {"server": format!("https://{address}:16443"), "insecure-skip-tls-verify": true}}],
                "users": [{"name": "test", "user": {"token": token}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "kube-system"}}],
            });
            std::fs::write(file(&format!("{short}.kubeconfig")), kubeconfig.to_string()).unwrap();
        }
        std::fs::write(file("tokens.csv"), tokens).unwrap();
        assert!(
            Command::new("openssl")
                .args(["genrsa", "-out", &file("sa.key"), "2048"])
                .output()
                .unwrap()
                .status
                .success()
        );

        let (clients, peers) = (format!("http://{address}:12379"), format!("http://{address}:12380"));
        let mut etcd = tool("etcd");
        etcd.args(["--data-dir", &file("etcd"), "--unsafe-no-fsync", "--initial-cluster", &format!("default={peers}")])
            .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
            .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
        let mut server = tool("kube-apiserver");
        server
            .args(["--etcd-servers", &clients, "--cert-dir", &file("certs"), "--secure-port=16443"])
            .args(["--bind-address", &address.to_string(), "--advertise-address", &address.to_string()])
            .args(["--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16"])
            .args([
                "--token-auth-file",
                &file("tokens.csv"),
                "--authorization-mode=RBAC",
                "--service-account-issuer=test",
            ])
            .args([
                "--service-account-key-file",
                &file("sa.key"),
                "--service-account-signing-key-file",
                &file("sa.key"),
            ])
            .args(["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"])
            .args(["--disable-admission-plugins", &disabled_plugins.join(",")]);
        let servers = vec![
            Process::start(&mut etcd, file("etcd.log").as_ref()),
            Process::start(&mut server, file("api.log").as_ref()),
        ];
        let api = Api::new(&std::fs::read_to_string(file("admin.kubeconfig")).unwrap());
        for path in [
            "/readyz",
            "/api/v1/namespaces/default",
            "/api/v1/namespaces/kube-system",
            "/api/v1/namespaces/kube-node-lease",
        ] {
            wait_until("the API server", || api.call("GET", path, &Value::Null).is_ok());
        }
        Self { api, scheduler: None, servers, address, _reservation: reservation, folder }
    }

    /// `E2E_CRDS` names a folder with other CRDs, such as Karpenter's own.
    pub fn install_crds(&self) {
        let folder = std::env::var_os("E2E_CRDS").map_or(in_project("crds"), PathBuf::from);
        for file in folder.read_dir().unwrap() {
            self.create_all(&read_manifests(&file.unwrap().path()));
        }
        for kind in ["NodePool", "NodeClaim", "KWOKNodeClass"] {
            wait_until(kind, || self.call("GET", &collection(kind, ""), &Value::Null).is_ok());
        }
    }

    /// A client of its own, for another thread.
    pub fn another_client(&self) -> Api {
        Api::new(&std::fs::read_to_string(self.file("admin.kubeconfig")).unwrap())
    }

    pub fn signal_api_server(&self, signal: rustix::process::Signal) {
        self.servers[1].signal(signal);
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn component(&self, name: &str, flags: &[&str]) -> Process {
        let mut command = tool(name);
        command.arg("--kubeconfig").arg(self.file("admin.kubeconfig"));
        command
            .args(["--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500"])
            .args(flags);
        Process::start(&mut command, &self.file(&format!("{name}.log")))
    }

    /// Takes from Joiner its right to patch a status, or gives it back, which makes those writes fail at will.
    pub fn allow_status_writes(&self, group: &str, resource: &str, allowed: bool) {
        let shipped = read_manifests(&in_project("config/rbac.yaml"))
            .into_iter()
            .find(|each| each["kind"] == "ClusterRole")
            .unwrap();
        let denied = json!(format!("{resource}/status"));
        let narrowed = items(&shipped["rules"]).iter().filter_map(|rule| {
            let resources: Vec<&Value> =
                items(&rule["resources"]).iter().filter(|each| allowed || **each != denied).collect();
            (!resources.is_empty()).then(|| rule.clone().with(json!({"resources": resources})))
        });
        self.patch(&shipped, json!({"rules": narrowed.collect::<Value>()}));
        let attributes = json!({"group": group, "resource": resource, "subresource": "status", "verb": "patch"});
        let review = object("SubjectAccessReview", "")
            .with(json!({"spec": {"user": JOINER_USER, "resourceAttributes": attributes}}));
        wait_until("the role to take effect", || self.create(&review)["status"]["allowed"] == allowed);
    }
}
