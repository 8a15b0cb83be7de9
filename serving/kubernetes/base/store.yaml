apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: store
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
---
# Releases change through the command line only, so this pod waits for `kubectl exec`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: releases
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: releases
  template:
    metadata:
      labels:
        app.kubernetes.io/component: releases
    spec:
      containers:
        - name: releases
          image: fitserve-training
          command: [sleep, infinity]
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: store, mountPath: /models}
      volumes: []
