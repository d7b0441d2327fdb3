# Three candidates for the group "orders". Push the image from docker/ to your registry, name it
# below, and then:
#   kubectl create secret generic pgbaton --from-literal=db=URI --from-literal=token=TOKEN
#   kubectl apply -f examples/kubernetes.yaml
# An application container added to the pod reaches its node at http://127.0.0.1:7420.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pgbaton
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: pgbaton}
  template:
    metadata:
      labels: {app: pgbaton}
    spec:
      automountServiceAccountToken: false
      # Keep this above `stop-timeout`.
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: pgbaton}
      containers:
        - name: pgbaton
          image: YOUR_REGISTRY/pgbaton:0.1.0
          args: [serve, --group, orders, --listen, "0.0.0.0:7420", --memory, 128MiB]
          env:
            - name: PGBATON_DB
              valueFrom:
                secretKeyRef: {name: pgbaton, key: db}
            - name: PGBATON_TOKEN
              valueFrom:
                secretKeyRef: {name: pgbaton, key: token}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: PGBATON_ADVERTISE
              value: http://$(POD_IP):7420
            - name: PGBATON_LOG_FORMAT
              value: json
          ports:
            - {name: http, containerPort: 7420}
          # Not /readyz: a restart during a database outage would throw the replay window away.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            # A new pod fills its replay window before the next old one may go: keep this above
            # `period`. minReadySeconds would delay only rollouts: the disruption budget ignores it.
            initialDelaySeconds: 15
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {memory: 192Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
# One address for consumers: http://pgbaton:7420/groups/orders/stream. Producers run `pgbaton send`,
# which finds every pod through the database. No pod is ready while the database is down, yet all
# keep serving, so the Service includes those that are not.
apiVersion: v1
kind: Service
metadata:
  name: pgbaton
spec:
  publishNotReadyAddresses: true
  selector: {app: pgbaton}
  ports:
    - {name: http, port: 7420}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pgbaton
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: pgbaton}
