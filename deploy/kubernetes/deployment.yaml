apiVersion: apps/v1
kind: Deployment
metadata:
  name: warmgate
spec:
  # No `replicas`: the autoscaler sets it.
  selector:
    matchLabels: {app.kubernetes.io/name: warmgate}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: warmgate}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause before the signal, timeouts.shutdown, and time to write usage and the audit log.
      terminationGracePeriodSeconds: 150
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: warmgate}
      containers:
        - name: warmgate
          image: registry.example/warmgate:0.1.0 # the one that you built and pushed
          ports:
            - {name: http, containerPort: 4141}
          envFrom:
            - secretRef: {name: warmgate}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            # An overloaded gateway refuses new connections, and a restart would only add to the others' load.
            failureThreshold: 18
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          lifecycle:
            # The gateway stops accepting at the signal, so the Service must have dropped the pod by then.
            preStop:
              exec: {command: [sleep, "10"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/warmgate, readOnly: true}
            - {name: data, mountPath: /var/lib/warmgate}
            - {name: models, mountPath: /var/cache/warmgate}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: warmgate}}
        - {name: data, emptyDir: {}}
        - {name: models, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
