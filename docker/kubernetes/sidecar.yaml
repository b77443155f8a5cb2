# The proxy beside one application. Its API is on loopback, so only that pod can spend the flagship's key.
# kubectl create secret generic cascadegate --from-literal=OPENAI_API_KEY=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: cascadegate-sidecar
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
kind: StatefulSet
metadata:
  name: my-app
spec:
  serviceName: my-app
  replicas: 1
  selector:
    matchLabels: {app: my-app}
  template:
    metadata:
      labels: {app: my-app}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9400"}
    spec:
      terminationGracePeriodSeconds: 60
      securityContext:
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # With this restart policy it starts before the application, and stops after it.
        - name: cascadegate
          restartPolicy: Always
          image: cascadegate:0.1.0
          args: [serve, --host, 127.0.0.1, --port, "8400", --metrics-host, $(POD_IP), --metrics-port, "9400"]
          env:
            - name: CASCADE_CONFIG
              value: /etc/cascadegate/config.yaml
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: OPENAI_API_KEY
              valueFrom:
                secretKeyRef: {name: cascadegate, key: OPENAI_API_KEY}
          ports:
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
          resources:
            requests: {cpu: 100m, memory: 256Mi}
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
      containers:
        - name: app
          image: my-app:1.0.0
          env:
            - {name: OPENAI_BASE_URL, value: "http://127.0.0.1:8400/v1"}
            - {name: OPENAI_API_KEY, value: held-by-the-sidecar}
      volumes:
        - name: config
          configMap: {name: cascadegate-sidecar}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
