apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: warmgate
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: warmgate}
  minReplicas: 3
  maxReplicas: 8 # each takes up to 9 of PostgreSQL's connections, of which the default is 100
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
  behavior:
    scaleDown:
      # A pod that goes takes its memory's cache with it.
      stabilizationWindowSeconds: 600
