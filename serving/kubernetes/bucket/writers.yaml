apiVersion: batch/v1
kind: Job
metadata:
  name: training
spec:
  template:
    spec:
      containers:
        - name: training
          command:
            - bash
            - -c
            - fitserve pull "$BUCKET_URL" && fitserve up --no-serve --specs /specs && fitserve push "$BUCKET_URL"
          envFrom:
            - secretRef: {name: bucket-writer}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: releases
spec:
  template:
    spec:
      containers:
        - name: releases
          command: [fitserve, pull, $(BUCKET_URL), --follow]
          envFrom:
            - secretRef: {name: bucket-writer}
          resources:
            requests: {memory: 128Mi}
