global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: vltava
    authorization:
      credentials_file: /run/secrets/token
    static_configs:
      - targets: ["app-1:8080", "app-2:8080"]
