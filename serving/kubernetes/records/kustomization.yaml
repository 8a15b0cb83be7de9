# Keeps each predicted row, for `fitserve outcomes`. List it under `components`, beside the base or an overlay.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - claim.yaml

patches:
  - path: gateway.yaml
