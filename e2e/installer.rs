//! The download route of `hack/install-tools.sh`, against a local mirror with the layout of the real releases.

use std::path::Path;
use std::process::{Command, Output};

use crate::harness::in_project;

const PROGRAMS: [&str; 8] =
    ["etcd", "opa", "helm", "kubelet", "kubectl", "kube-apiserver", "kube-scheduler", "kube-controller-manager"];

const MAKE_MIRROR: &str = r#"
for arch in amd64 arm64; do
  bin=kubernetes/v1.2.3/bin/linux/$arch
  mkdir -p $bin etcd/v3.6.5 etcd-v3.6.5-linux-$arch
  for program in kubelet kubectl kube-apiserver kube-scheduler kube-controller-manager; do
    printf '#!/bin/sh\necho %s\n' $program > $bin/$program
    sha256sum < $bin/$program | head -c 64 > $bin/$program.sha256
  done
  printf '#!/bin/sh\necho etcd\n' > etcd-v3.6.5-linux-$arch/etcd
  tar -czf etcd/v3.6.5/etcd-v3.6.5-linux-$arch.tar.gz etcd-v3.6.5-linux-$arch
  mkdir -p opa/v1.17.0 helm linux-$arch
  printf '#!/bin/sh\necho opa\n' > opa/v1.17.0/opa_linux_${arch}_static
  sha256sum opa/v1.17.0/opa_linux_${arch}_static > opa/v1.17.0/opa_linux_${arch}_static.sha256
  printf '#!/bin/sh\necho helm\n' > linux-$arch/helm
  tar -czf helm/helm-v4.2.0-linux-$arch.tar.gz linux-$arch
  sha256sum helm/helm-v4.2.0-linux-$arch.tar.gz > helm/helm-v4.2.0-linux-$arch.tar.gz.sha256sum
done
(cd etcd/v3.6.5 && sha256sum *.tar.gz > SHA256SUMS)
"#;

fn install(folder: &Path, tampering: &str) -> Output {
    let made = Command::new("sh").args(["-ec", &format!("{MAKE_MIRROR}{tampering}")]).current_dir(folder).status();
    assert!(made.unwrap().success());
    Command::new(in_project("hack/install-tools.sh"))
        .envs([("TOOLS_SOURCE", "releases"), ("KUBERNETES_VERSION", "1.2.3")])
        .env("TOOLS_DIR", folder.join("tools"))
        .envs(
            ["kubernetes", "etcd", "opa", "helm"]
                .map(|tool| (format!("{}_MIRROR", tool.to_uppercase()), format!("file://{}/{tool}", folder.display()))),
        )
        .output()
        .unwrap()
}

#[test]
fn releases_are_installed_once() {
    let folder = tempfile::tempdir().unwrap();
    assert!(install(folder.path(), "").status.success());
    for program in PROGRAMS {
        let output = Command::new(folder.path().join("tools/bin").join(program)).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), program);
    }
    assert!(install(folder.path(), "rm -r kubernetes etcd opa helm").status.success());
}

#[test]
fn a_download_that_cannot_be_verified_installs_nothing() {
    for (tampering, message) in [
        ("echo x | tee -a kubernetes/*/bin/linux/*/kube-scheduler >/dev/null", "checksum"),
        ("echo x | tee -a etcd/*/*.tar.gz >/dev/null", "checksum"),
        ("echo x | tee -a opa/*/*_static >/dev/null", "checksum"),
        ("echo x | tee -a helm/*.tar.gz >/dev/null", "checksum"),
        (": > etcd/v3.6.5/SHA256SUMS", "checksum"),
        ("rm kubernetes/*/bin/linux/*/kubectl.sha256", "cannot download"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let output = install(folder.path(), tampering);
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
        assert_eq!(folder.path().join("tools/bin").read_dir().unwrap().count(), 0);
    }
}
