apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - headless-service.yaml
  - disruption-budget.yaml
images:
  # Set newName to where you pushed the image.
  - name: cubes-server
    newTag: 0.4.0
