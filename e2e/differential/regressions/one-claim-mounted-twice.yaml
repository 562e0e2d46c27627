---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: claim-8
spec:
  accessModes:
  - ReadWriteOncePod
  resources:
    requests:
      storage: 1008Mi
  storageClassName: local
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: volume-8
spec:
  accessModes:
  - ReadWriteOncePod
  awsElasticBlockStore:
    volumeID: vol-8
  capacity:
    storage: 2008Mi
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - key: topology.kubernetes.io/zone
          operator: In
          values:
          - zone-b
      - matchExpressions:
        - key: topology.kubernetes.io/zone
          operator: In
          values:
          - zone-b
  storageClassName: local
status:
  phase: Available
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: pool-0
spec:
  template:
    metadata:
      labels: {}
    spec:
      nodeClassRef:
        group: karpenter.kwok.sh
        kind: KWOKNodeClass
        name: default
      requirements:
      - key: rack
        operator: In
        values:
        - "2"
  weight: 1
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app: a
  name: waiting-10-0
  namespace: default
spec:
  affinity: {}
  containers:
  - image: pause
    name: main-0
    resources:
      limits: {}
      requests:
        ephemeral-storage: 6Gi
        memory: 2Gi
  - image: pause
    name: main-1
    resources:
      limits: {}
      requests:
        memory: 1Gi
  volumes:
  - name: volume-0
    persistentVolumeClaim:
      claimName: claim-8
  - name: volume-1
    persistentVolumeClaim:
      claimName: claim-8
