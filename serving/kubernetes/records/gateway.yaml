# The gateway makes the folder private, which it could not do with the volume's root.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  template:
    spec:
      containers:
        - name: gateway
          env:
            - {name: FITSERVE_RECORD, value: /records/fitserve}
          volumeMounts:
            - {name: records, mountPath: /records}
      volumes:
        - name: records
          persistentVolumeClaim: {claimName: records}
