# What every pod has in common.

# A Service named `fitserve` would otherwise set FITSERVE_PORT to a URL.
- op: add
  path: /spec/template/spec/enableServiceLinks
  value: false
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
# The pause container becomes the first process, so the others get the default response to SIGTERM.
- op: add
  path: /spec/template/spec/shareProcessNamespace
  value: true
- op: add
  path: /spec/template/spec/securityContext
  value:
    runAsNonRoot: true
    runAsUser: 65534
    runAsGroup: 65534
    fsGroup: 65534
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: {name: tmp, mountPath: /tmp}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: tmp, emptyDir: {}}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: store, persistentVolumeClaim: {claimName: store}}
