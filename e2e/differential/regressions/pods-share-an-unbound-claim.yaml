---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: claim-2
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1002Mi
  storageClassName: zonal
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: pool-0
spec:
  template:
    metadata:
      labels:
        disk: hdd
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
        - "1"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: daemon-0
  namespace: daemons
spec:
  selector:
    matchLabels:
      app: c
      daemon: "0"
  template:
    metadata:
      labels:
        app: c
        daemon: "0"
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: karpenter.sh/nodepool
                operator: Exists
      containers:
      - image: pause
        name: main
        resources:
          limits:
            cpu: 600m
      tolerations:
      - operator: Exists
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app: c
  name: waiting-1-1
  namespace: default
spec:
  affinity: {}
  containers:
  - image: pause
    name: main-0
    resources:
      limits: {}
      requests:
        cpu: 100m
        memory: 1G
  volumes:
  - name: volume-0
    persistentVolumeClaim:
      claimName: claim-2
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app: c
  name: waiting-1-2
  namespace: default
spec:
  affinity: {}
  containers:
  - image: pause
    name: main-0
    resources:
      limits: {}
      requests:
        cpu: 100m
        memory: 1G
  volumes:
  - name: volume-0
    persistentVolumeClaim:
      claimName: claim-2
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app: d
    version: "2"
  name: waiting-2-0
  namespace: blue
spec:
  affinity: {}
  containers:
  - image: pause
    name: main-0
    ports:
    - containerPort: 80
    resources:
      limits: {}
      requests:
        cpu: 500m
  hostNetwork: true
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app: d
    version: "2"
  name: waiting-2-1
  namespace: blue
spec:
  affinity: {}
  containers:
  - image: pause
    name: main-0
    ports:
    - containerPort: 80
    resources:
      limits: {}
      requests:
        cpu: 500m
  hostNetwork: true
