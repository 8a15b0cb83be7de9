apiVersion: apps/v1
kind: Deployment
metadata:
  name: tf-serving
spec:
  # An update must not need a spare GPU.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: tf-serving
          env:
            - {name: FITSERVE_DEVICE, value: gpu}
          resources:
            requests: {memory: 2Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
