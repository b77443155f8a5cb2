# CASCADE_ADMIN_KEY=a-long-secret docker compose -f docker/compose.yaml up --build
name: cascadegate

services:
  cascadegate:
    build: ..
    environment:
      CASCADE_CONFIG: /etc/cascadegate/config.yaml
      CASCADE_ADMIN_KEY: ${CASCADE_ADMIN_KEY:?set it to a password for the status page and Grafana}
    ports: ["127.0.0.1:8400:8400"]
    volumes:
      - ./cascadegate.yaml:/etc/cascadegate/config.yaml:ro
      - cascadegate:/data
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 40s
    restart: unless-stopped

  ollama:
    image: ollama/ollama:0.24.0
    environment:
      OLLAMA_CONTEXT_LENGTH: "4096"
      OLLAMA_NUM_PARALLEL: "4"
      OLLAMA_KEEP_ALIVE: "-1"
    volumes: ["ollama:/root/.ollama"]
    healthcheck:
      test: [CMD, ollama, list]
      interval: 10s
    restart: unless-stopped

  # The flagship answers everything until this has finished.
  ollama-pull:
    image: ollama/ollama:0.24.0
    command: [pull, "qwen3:4b-instruct"]
    environment:
      OLLAMA_HOST: http://ollama:11434
    depends_on:
      ollama: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${CASCADE_ADMIN_KEY:?}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/cascadegate.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/cascadegate.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/cascadegate.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  cascadegate:
  ollama:
  prometheus:
  grafana:
