#!/usr/bin/env bash
# Creates a kind cluster, loads the image, deploys the chart, tries the samples, and runs the e2e suite there.
# It needs kind and Docker. Arguments go to the suite. Your own kubeconfig is neither read nor written.
set -euo pipefail
cd "$(dirname "$0")/.."

hack/install-tools.sh
PATH=${TOOLS_DIR:-$PWD/.tools}/bin:$PATH
work=$(mktemp -d)
name=joiner-e2e-$$
export KUBECONFIG=$work/kubeconfig
trap 'kind delete cluster --name "$name"; rm -rf "$work"' EXIT

kind create cluster --name "$name" --wait 5m
docker build --tag joiner:e2e .
kind load docker-image joiner:e2e --name "$name"

# The tests' pods must need new nodes, and kind's own daemons must not take room on those.
kubectl taint nodes --all --overwrite node-role.kubernetes.io/control-plane:NoSchedule
for daemon in kindnet kube-proxy; do
  kubectl --namespace kube-system patch daemonset "$daemon" \
    --patch '{"spec": {"template": {"spec": {"nodeSelector": {"node-role.kubernetes.io/control-plane": ""}}}}}'
done

helm install joiner config/chart --namespace kube-system --set image.tag=e2e --wait --timeout 5m
kubectl apply -f config/samples
kubectl rollout status deployment web --timeout 5m
kubectl delete -f config/samples --cascade=foreground --timeout 5m
helm uninstall joiner --namespace kube-system --cascade=foreground --wait
# Helm can return while the Deployment is still going, and the suite refuses a cluster that has one.
kubectl wait --for=delete deployment/joiner --namespace kube-system --timeout 5m

E2E_KUBECONFIG=$KUBECONFIG hack/test.sh --test e2e -- "$@"
