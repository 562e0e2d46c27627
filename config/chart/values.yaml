image:
  # No image is published. Build the Dockerfile, push it, and name it here.
  repository: joiner
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# Only say what Joiner would do: one replica, under a role that can only read.
shadow: false

# Each provider has a role of its own. Turn off those that you do not use.
providers:
  clusterApi: true
  # Simulated nodes. This role may create Nodes.
  kwok: true

# To share the Lease with Karpenter, install into its namespace, or name that here.
leaderElection:
  name: karpenter-leader-election
  namespace: ""

# Any setting of `joiner run`, by the name of its variable, such as FEATURE_GATES: NodeRepair=true.
settings: {}

# For catalogs, a management kubeconfig, or the policy engine's credentials.
extraVolumes: []
extraVolumeMounts: []

# Enough for about 150,000 pods.
resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 1Gi}

priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
podAnnotations: {}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false
  labels: {}
