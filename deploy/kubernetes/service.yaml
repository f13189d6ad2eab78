apiVersion: v1
kind: Service
metadata:
  name: warmgate
spec:
  selector: {app.kubernetes.io/name: warmgate}
  ports:
    - {name: http, port: 4141, targetPort: http}
