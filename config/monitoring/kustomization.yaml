# A ServiceMonitor, alerts and a Grafana dashboard. The first two need the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - monitoring.yaml
