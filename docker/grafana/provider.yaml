apiVersion: 1
providers:
  - name: cascadegate
    type: file
    options: {path: /etc/grafana/dashboards}
