# TF Serving shares the gateway's pod and store, so the two never disagree on what is released.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  template:
    spec:
      nodeSelector:
        kubernetes.io/arch: amd64
      # In order. Those that restart are sidecars, which stop only after the gateway has drained.
      initContainers:
        - &pull
          name: pull
          image: fitserve-gateway
          args: [pull, $(BUCKET_URL), --keep=0]
          envFrom:
            - secretRef: {name: bucket-reader}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: store, mountPath: /models}
        - <<: *pull
          name: follow
          args: [pull, $(BUCKET_URL), --keep=0, --follow]
          restartPolicy: Always
        - name: tf-serving
          image: tensorflow/serving
          command: [bash, /etc/tf-serving/start.sh]
          env:
            - {name: GRPC_SOCKET, value: /run/tf-serving/grpc}
            - {name: GRPC_PORT, value: "0"}
          restartPolicy: Always
          securityContext: *confined
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: store, mountPath: /models, readOnly: true}
            - {name: scripts, mountPath: /etc/tf-serving, readOnly: true}
            - {name: socket, mountPath: /run/tf-serving}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: gateway
          args: [serve, --backend, "unix:/run/tf-serving/grpc", --json-logs]
          volumeMounts:
            - {name: socket, mountPath: /run/tf-serving, readOnly: true}
      volumes:
        - name: scripts
          configMap: {name: tf-serving-scripts}
        - name: socket
          emptyDir: {medium: Memory}
