apiVersion: batch/v1
kind: Job
metadata:
  name: training
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        app.kubernetes.io/component: training
    spec:
      restartPolicy: Never
      containers:
        - name: training
          image: fitserve-training
          command: [fitserve, up, --no-serve, --specs, /specs]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: store, mountPath: /models}
            - {name: specs, mountPath: /specs, readOnly: true}
      volumes:
        - name: specs
          configMap: {name: specs, optional: true}
