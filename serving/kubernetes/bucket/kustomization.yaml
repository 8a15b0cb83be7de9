# No shared volume: each pod follows a bucket into its own. docs/buckets.md says what to provide.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../base

images:
  - name: tensorflow/serving
    newTag: 2.19.0

patches:
  - path: gateway.yaml
  - path: writers.yaml
  - target: {kind: Deployment|Job}
    patch: |
      kind: any
      metadata: {name: any}
      spec:
        template:
          spec:
            volumes:
              - {name: store, persistentVolumeClaim: null, emptyDir: {}}
  # The claim, and TF Serving's own pods with all that goes with them.
  - target: {name: store|tf-serving}
    patch: |
      kind: any
      metadata: {name: any}
      $patch: delete
