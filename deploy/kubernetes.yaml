# One server that needs a key, with its ledger on a volume. docs/deploying.md says what the nodes need.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: cgroup-writable
handler: cgroup-writable
---
apiVersion: v1
kind: Service
metadata:
  name: tollbox
spec:
  selector: { app: tollbox }
  ports:
    - { name: http, port: 8402, targetPort: http }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tollbox
spec:
  # SQLite serves one. For more, see docs/cluster.md.
  replicas: 1
  serviceName: tollbox
  selector:
    matchLabels: { app: tollbox }
  template:
    metadata:
      labels: { app: tollbox }
    spec:
      runtimeClassName: cgroup-writable
      # Kubernetes unmasks /proc only for a pod with a user namespace.
      hostUsers: false
      automountServiceAccountToken: false
      # The service's variables would be named TOLLBOX_…, as the settings are.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 300
      containers:
        - name: tollbox
          # Build it from deploy/Containerfile, and push it to a registry of yours.
          image: registry.example.com/tollbox:0.1.0
          args: [serve, --require-key, --log-format=json]
          ports:
            - { name: http, containerPort: 8402 }
          # An exec probe would put a second process in the cgroup.
          livenessProbe:
            httpGet: { path: /health, port: http }
          readinessProbe:
            httpGet: { path: /ready, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { cpu: "2", memory: 4Gi }
          securityContext:
            procMount: Unmasked
            seccompProfile: { type: Unconfined }
            # On Ubuntu 24.04 and later, load deploy/apparmor on the nodes: { type: Localhost, localhostProfile: tollbox }
            appArmorProfile: { type: Unconfined }
            capabilities:
              drop: [ALL]
              add: [SETUID, SETGID]
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
