# Optional: what the guard needs once the site says `kubernetes: {cordon: true}`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ostler-guard-cordon
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ostler-guard-cordon
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ostler-guard-cordon}
subjects:
  - {kind: ServiceAccount, name: ostler-guard, namespace: ostler}
---
# A node's events are kept in the namespace default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ostler-guard-cordon
  namespace: default
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ostler-guard-cordon
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ostler-guard-cordon}
subjects:
  - {kind: ServiceAccount, name: ostler-guard, namespace: ostler}
---
# Probes have a namespace of their own: a pod beside the server could mount its volume.
apiVersion: v1
kind: Namespace
metadata:
  name: ostler-probes
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ostler-guard-probes
  namespace: ostler-probes
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ostler-guard-probes
  namespace: ostler-probes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ostler-guard-probes}
subjects:
  - {kind: ServiceAccount, name: ostler-guard, namespace: ostler}
