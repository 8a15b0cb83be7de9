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
            # Less than the claim, of which the file system needs a part.
            - {name: FITSERVE_RECORD_MIB, value: "9000"}
          volumeMounts:
            - {name: records, mountPath: /records}
      volumes:
        - name: records
          persistentVolumeClaim: {claimName: records}
