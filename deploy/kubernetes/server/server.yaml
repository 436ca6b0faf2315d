# The site's database, its CA and the admin's token.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ostler-server
  namespace: ostler
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: ostler
  namespace: ostler
spec:
  selector: {app.kubernetes.io/name: ostler, app.kubernetes.io/component: server}
  ports:
    - {name: https, port: 7411, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ostler-server
  namespace: ostler
spec:
  replicas: 1
  strategy: {type: Recreate} # its folder takes one process at a time
  selector:
    matchLabels: {app.kubernetes.io/name: ostler, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ostler, app.kubernetes.io/component: server}
    spec:
      automountServiceAccountToken: false # the server never calls Kubernetes
      enableServiceLinks: false # they would be variables named OSTLER_*
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch # or each start would open its keys to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: ostler
          args:
            - server
            - --listen=:7411
            - --advertise=ostler.ostler.svc
            - --config=/etc/ostler/site.yaml
          env:
            - {name: OSTLER_HOME, value: /data/server}
          ports:
            - {name: https, containerPort: 7411}
          readinessProbe:
            httpGet: {path: /api/v1/health, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: site, mountPath: /etc/ostler, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: ostler-server}
        - name: tmp
          emptyDir: {}
        - name: site
          configMap: {name: ostler-site}
