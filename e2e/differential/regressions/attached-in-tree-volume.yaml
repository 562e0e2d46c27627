---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: volume-0
spec:
  accessModes:
  - ReadWriteOnce
  awsElasticBlockStore:
    volumeID: vol-0
  capacity:
    storage: 1Gi
  claimRef:
    name: claim-0
    namespace: default
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - key: topology.kubernetes.io/zone
          operator: In
          values:
          - zone-b
status:
  phase: Bound
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    pv.kubernetes.io/bind-completed: "yes"
  name: claim-5
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
  storageClassName: ""
  volumeName: volume-5
status:
  phase: Bound
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: volume-5
spec:
  accessModes:
  - ReadWriteOnce
  awsElasticBlockStore:
    volumeID: vol-5
  capacity:
    storage: 1Gi
  claimRef:
    name: claim-5
    namespace: default
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - key: topology.kubernetes.io/zone
          operator: In
          values:
          - zone-c
          - zone-b
      - matchExpressions:
        - key: topology.kubernetes.io/zone
          operator: In
          values:
          - zone-c
status:
  phase: Bound
---
apiVersion: v1
kind: Node
metadata:
  labels:
    disk: ssd
    kubernetes.io/hostname: node-7
    rack: "4"
    topology.kubernetes.io/zone: zone-c
  name: node-7
spec: {}
status:
  allocatable:
    cpu: "4"
    memory: 16Gi
    pods: "110"
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata:
  name: node-7
spec:
  drivers:
  - allocatable:
      count: 1
    name: ebs.csi.aws.com
    nodeID: node-7
  - allocatable:
      count: 3
    name: disk.example.com
    nodeID: node-7
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata:
  name: node-7
spec:
  attacher: disk.example.com
  nodeName: node-7
  source:
    persistentVolumeName: volume-0
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app: d
  name: waiting-7
  namespace: default
spec:
  affinity: {}
  containers:
  - image: pause
    name: main-0
    resources:
      limits: {}
      requests:
        cpu: 1500m
        memory: 0.5Gi
  volumes:
  - name: volume-0
    persistentVolumeClaim:
      claimName: claim-5
