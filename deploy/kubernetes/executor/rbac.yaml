apiVersion: v1
kind: ServiceAccount
metadata:
  name: ostler-executor
  namespace: ostler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ostler-executor
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ostler-executor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ostler-executor}
subjects:
  - {kind: ServiceAccount, name: ostler-executor, namespace: ostler}
---
apiVersion: v1
kind: Namespace
metadata:
  name: ostler-jobs
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
# A ClusterRole, so that a further namespace needs only a RoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ostler-executor-pods
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # For jobs with secrets. After a restart the executor gets a run's Secret, to go on masking its values.
  - {apiGroups: [""], resources: [secrets], verbs: [create, get, delete]}
  # For jobs with an input or output paths. A WebSocket is opened with get, and newer clusters ask for create too.
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ostler-executor-pods
  namespace: ostler-jobs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ostler-executor-pods}
subjects:
  - {kind: ServiceAccount, name: ostler-executor, namespace: ostler}
