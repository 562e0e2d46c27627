apiVersion: v1
kind: ServiceAccount
metadata:
  name: joiner
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: joiner
rules:
  # What plans are made from.
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, limitranges, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, volumeattachments]
    verbs: [list, watch]
  # The custom resources.
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, watch, patch]
  - apiGroups: [karpenter.sh]
    resources: [nodeoverlays]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims/status, nodepools/status, nodeoverlays/status]
    verbs: [patch]
  # Needed to set blockOwnerDeletion where the OwnerReferencesPermissionEnforcement plugin is on.
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims/finalizers, nodepools/finalizers]
    verbs: [update]
  # Registration, steering, drains and surges.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch, delete]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  # Cluster API. The rights in the management cluster are in cluster-api/rbac.yaml.
  - apiGroups: [karpenter.cluster.x-k8s.io]
    resources: [clusterapinodeclasses]
    verbs: [list, watch, patch]
  - apiGroups: [karpenter.cluster.x-k8s.io]
    resources: [clusterapinodeclasses/status]
    verbs: [patch]
  # Simulated machines.
  - apiGroups: [karpenter.kwok.sh]
    resources: [kwoknodeclasses]
    verbs: [list, watch, patch]
  - apiGroups: [karpenter.kwok.sh]
    resources: [kwoknodeclasses/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: joiner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: joiner}
subjects:
  - {kind: ServiceAccount, name: joiner, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: joiner-leader-election
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karpenter-leader-election]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: joiner-leader-election
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: joiner-leader-election}
subjects:
  - {kind: ServiceAccount, name: joiner, namespace: kube-system}
---
# The heartbeats of simulated nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: joiner-kwok
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: joiner-kwok
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: joiner-kwok}
subjects:
  - {kind: ServiceAccount, name: joiner, namespace: kube-system}
