# The one place that names the image.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - name: ostler
    newName: localhost/ostler
    newTag: dev
