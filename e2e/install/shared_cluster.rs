//! The steps of `hack/kind.sh`, for a host that can run kubelets but not kind.

use super::*;

/// The tests that `E2E_SHARED` selects take turns on a cluster that the chart has been on.
#[test]
#[ignore = "it runs the suite once more, one test at a time"]
fn the_suite_passes_on_a_cluster_with_real_kubelets() {
    let (cluster, _machines) = image::cluster_with_kubelets();
    let kubeconfig = cluster.file("admin.kubeconfig");
    let run = |program: &str, arguments: &str| {
        let environment = [("HOME", &cluster.file("")), ("KUBECONFIG", &kubeconfig)];
        output(tool(program).env_clear().envs(environment).args(arguments.split(' ')))
    };
    run("helm", "install joiner config/chart --take-ownership --wait --timeout=5m");
    run("kubectl", "apply --namespace=default --filename=config/samples");
    cluster.until_running("web", 8);
    run("kubectl", "delete --namespace=default --filename=config/samples --cascade=foreground --timeout=5m");
    run("helm", "uninstall joiner --cascade=foreground --wait");
    run("kubectl", "wait --for=delete deployment/joiner --namespace=kube-system --timeout=5m");

    let mut suite = Command::new(std::env::current_exe().unwrap());
    suite.env("E2E_KUBECONFIG", &kubeconfig).env_remove("E2E_CONTEXT");
    assert!(suite.args(std::env::var("E2E_SHARED").unwrap_or_default().split_whitespace()).status().unwrap().success());
}
