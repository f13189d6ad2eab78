apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: warmgate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: warmgate}
