# Hands these scripts to serving/kubernetes, which may not read files outside its own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: tf-serving-scripts
    files: [start.sh, loaded.sh, gpu-check.pbtxt]
