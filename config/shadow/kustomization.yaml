# Shadow mode, under a role that can only read.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - rbac-cluster-api.yaml
  - deployment.yaml
