# The executor's key, its journal and pods' logs.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ostler-executor
  namespace: ostler
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ostler-executor
  namespace: ostler
spec:
  replicas: 1
  strategy: {type: Recreate} # its folder takes one process at a time
  selector:
    matchLabels: {app.kubernetes.io/name: ostler, app.kubernetes.io/component: executor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ostler, app.kubernetes.io/component: executor}
    spec:
      serviceAccountName: ostler-executor
      enableServiceLinks: false # they would be variables named OSTLER_*
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch # or each start would open its keys to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: executor
          image: ostler
          args:
            - agent
            - --dir=/data/agent
            - --name=cluster
            - --kubernetes
            - --namespace=ostler-jobs
          env:
            # The pod waits for this Secret. Once it has joined, the token in it may expire.
            - name: OSTLER_JOIN
              valueFrom:
                secretKeyRef: {name: ostler-join, key: token}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: ostler-executor}
        - name: tmp
          emptyDir: {}
