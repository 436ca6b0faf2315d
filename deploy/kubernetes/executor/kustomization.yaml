apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../server
  - rbac.yaml
  - agent.yaml
  # - cordon.yaml
components: [../image]
