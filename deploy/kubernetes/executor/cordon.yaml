# Optional: what the executor needs once the site says `kubernetes: {cordon: true}`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ostler-executor-cordon
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ostler-executor-cordon
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ostler-executor-cordon}
subjects:
  - {kind: ServiceAccount, name: ostler-executor, namespace: ostler}
---
# A node's events are kept in the namespace default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ostler-executor-cordon
  namespace: default
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ostler-executor-cordon
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ostler-executor-cordon}
subjects:
  - {kind: ServiceAccount, name: ostler-executor, namespace: ostler}
