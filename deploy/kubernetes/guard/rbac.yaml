apiVersion: v1
kind: ServiceAccount
metadata:
  name: ostler-guard
  namespace: ostler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ostler-guard
rules:
  - {apiGroups: [""], resources: [nodes, pods, events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ostler-guard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ostler-guard}
subjects:
  - {kind: ServiceAccount, name: ostler-guard, namespace: ostler}
