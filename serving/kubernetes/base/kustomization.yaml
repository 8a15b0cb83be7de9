# docs/deployment.md says what to provide: the two images, the storage and the key.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../tf-serving
  - store.yaml
  - training.yaml
  - tf-serving.yaml
  - gateway.yaml

images:
  - name: tensorflow/serving
    newTag: 2.19.0

labels:
  - pairs:
      app.kubernetes.io/name: fitserve
    includeSelectors: true

patches:
  - path: confinement.yaml
    target:
      kind: Deployment|Job
