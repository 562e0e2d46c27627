apiVersion: apps/v1
kind: Deployment
metadata:
  name: joiner
  namespace: kube-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: joiner
  template:
    metadata:
      labels:
        app.kubernetes.io/name: joiner
    spec:
      serviceAccountName: joiner
      priorityClassName: system-cluster-critical
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: karpenter.sh/nodepool, operator: DoesNotExist}
      containers:
        - name: joiner
          image: joiner:0.1.0
          args: [run]
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
