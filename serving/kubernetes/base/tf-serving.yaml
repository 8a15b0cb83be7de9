apiVersion: apps/v1
kind: Deployment
metadata:
  name: tf-serving
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: tf-serving
  template:
    metadata:
      labels:
        app.kubernetes.io/component: tf-serving
    spec:
      nodeSelector:
        kubernetes.io/arch: amd64
      terminationGracePeriodSeconds: 90
      containers:
        - name: tf-serving
          image: tensorflow/serving
          command: [bash, /etc/tf-serving/start.sh]
          args:
            # For loaded.sh. The network policy lets no other pod reach it.
            - --rest_api_port=8501
          env:
            # A gateway looks for new replicas only when one of its connections ends.
            - {name: CHANNEL_ARGUMENTS, value: grpc.max_connection_age_ms=15000}
          ports:
            - {name: grpc, containerPort: 8500}
          startupProbe:
            exec:
              command: [bash, /etc/tf-serving/loaded.sh]
            periodSeconds: 2
            timeoutSeconds: 10
            # On a new store, this waits for the training Job to start.
            failureThreshold: 450
          livenessProbe:
            tcpSocket: {port: grpc}
          lifecycle:
            preStop:
              # TF Serving does not drain. It waits out the DNS cache (30 s), a connection (15 s) and a request (30 s).
              exec:
                command: [sleep, "80"]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: store, mountPath: /models, readOnly: true}
            - {name: scripts, mountPath: /etc/tf-serving, readOnly: true}
      volumes:
        - name: scripts
          configMap: {name: tf-serving-scripts}
---
# Headless, so that a gateway sees every replica and spreads its calls over them.
apiVersion: v1
kind: Service
metadata:
  name: tf-serving
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/component: tf-serving
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
---
# TF Serving has no key, and lets a caller replace its model config.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tf-serving
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/component: tf-serving
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/component: gateway
      ports:
        - port: 8500
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tf-serving
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: tf-serving}
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tf-serving
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: tf-serving
