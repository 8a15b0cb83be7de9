# TF Serving on NVIDIA GPUs, one for each replica. The cluster needs NVIDIA's device plugin.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../base

images:
  - name: tensorflow/serving
    newTag: 2.19.0-gpu

patches:
  - path: tf-serving.yaml
