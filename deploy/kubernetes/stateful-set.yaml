# Not a Deployment, since each replica writes its audit trail to a volume that must outlast the pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: manifold
spec:
  replicas: 3
  serviceName: manifold
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: manifold }
  template:
    metadata:
      labels: { app.kubernetes.io/name: manifold }
    spec:
      automountServiceAccountToken: false
      # preStop, limits.shutdownMs, and time to end child processes
      terminationGracePeriodSeconds: 55
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: manifold }
      containers:
        - name: manifold
          image: mcp-manifold
          ports:
            - { name: http, containerPort: 8420 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # A replica stops listening at SIGTERM, so it must have left the Service by then.
            preStop:
              exec: { command: [sleep, "10"] }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            # Room for limits.cacheBytes and five times limits.maxBufferedBytes. stdio servers count too.
            limits: { memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # No subPath, under which files are never updated.
          volumeMounts:
            - { name: config, mountPath: /etc/manifold, readOnly: true }
            - { name: secrets, mountPath: /etc/manifold-secrets, readOnly: true }
            - { name: state, mountPath: /var/lib/manifold }
            - { name: tmp, mountPath: /tmp }
            # Packages and callers' homes are in "state". This home is for servers with "home": "shared".
            - { name: home, mountPath: /home/node }
      volumes:
        - { name: config, configMap: { name: manifold } }
        - { name: secrets, secret: { secretName: manifold, defaultMode: 288 } } # 0440
        - { name: tmp, emptyDir: {} }
        - { name: home, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        # Room for audit.maxFiles of audit.maxFileBytes, stdio servers' packages and callers' homes.
        resources: { requests: { storage: 2Gi } }
