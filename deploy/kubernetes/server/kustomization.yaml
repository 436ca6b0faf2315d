apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, server.yaml]
# Its name follows its content, so applying a change restarts the server.
configMapGenerator:
  - name: ostler-site
    namespace: ostler
    files: [site.yaml]
