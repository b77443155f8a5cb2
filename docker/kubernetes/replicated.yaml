# Three replicas that share their evidence through PostgreSQL. docs/deploy.md shows how to create the secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cascadegate
data:
  config.yaml: |
    backends:
      ollama: {api: openai, url: "http://ollama:11434/v1", model: "qwen3:4b-instruct", context: 4096, max_concurrency: 4}
      openai: {api: openai, url: "https://api.openai.com/v1", api_key_env: OPENAI_API_KEY, price: {input: 2.5, output: 10}}
    routes:
      chat:
        api: chat
        ladder: [ollama, openai]
        gate: {max_error: 0.02}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cascadegate
spec:
  replicas: 3
  selector:
    matchLabels: {app: cascadegate}
  template:
    metadata:
      labels: {app: cascadegate}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9400"}
    spec:
      automountServiceAccountToken: false
      # A Service named `cascade` would set CASCADE_PORT.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cascadegate
          image: cascadegate:0.1.0
          args: [serve, --host, 0.0.0.0, --port, "8400", --metrics-port, "9400"]
          env:
            - name: CASCADE_CONFIG
              value: /etc/cascadegate/config.yaml
            - name: CASCADE_STORE__URL
              valueFrom:
                secretKeyRef: {name: cascadegate, key: CASCADE_STORE__URL}
            - name: CASCADE_API_KEYS
              valueFrom:
                secretKeyRef: {name: cascadegate, key: CASCADE_API_KEYS}
            - name: CASCADE_ADMIN_KEY
              valueFrom:
                secretKeyRef: {name: cascadegate, key: CASCADE_ADMIN_KEY}
            - name: OPENAI_API_KEY
              valueFrom:
                secretKeyRef: {name: cascadegate, key: OPENAI_API_KEY}
          ports:
            - {name: http, containerPort: 8400}
            - {name: metrics, containerPort: 9400}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          lifecycle:
            # The Service sends requests for a moment after a pod is told to stop.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/cascadegate, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: cascadegate}
        - name: data
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: cascadegate
spec:
  selector: {app: cascadegate}
  ports:
    - {name: http, port: 8400, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cascadegate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: cascadegate}
