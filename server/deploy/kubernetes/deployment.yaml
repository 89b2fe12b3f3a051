apiVersion: apps/v1
kind: Deployment
metadata:
  name: cubes
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: cubes
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cubes
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      # Otherwise a Service named cubes-... would inject variables named CUBES_...
      enableServiceLinks: false
      # The pause before SIGTERM, the ten-second drain, and a margin.
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: cubes
      containers:
        - name: server
          image: cubes-server
          env:
            # Keep the memory request and limit at twice this.
            - name: CUBES_MAX_MEMORY
              value: 1GiB
            # Clients reconnect this often, so new replicas get their share of the traffic.
            - name: CUBES_MAX_CONNECTION_AGE
              value: 5m
          resources:
            requests:
              cpu: "1"
              memory: 2Gi
            limits:
              memory: 2Gi
          ports:
            - name: grpc
              containerPort: 50051
            - name: metrics
              containerPort: 9464
          # Plain HTTP, so that the probes still work when gRPC is behind TLS.
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # Time for the Service to stop sending new connections here.
            preStop:
              sleep:
                seconds: 3
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
