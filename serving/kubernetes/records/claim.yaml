apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: records
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
