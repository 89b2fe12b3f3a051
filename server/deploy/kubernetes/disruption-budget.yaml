apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cubes
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: cubes
