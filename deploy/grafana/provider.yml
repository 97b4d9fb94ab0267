apiVersion: 1
providers:
  - name: Vltava
    type: file
    options:
      path: /etc/grafana/dashboards
