# Two instances of the demo on Apache Kafka, watched by Prometheus and Grafana. In this directory:
#
#   echo "TOKEN=$(openssl rand -hex 32)" > .env
#   docker compose up --build
name: vltava

x-instance: &instance
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  depends_on:
    kafka:
      condition: service_healthy
  restart: unless-stopped
  # Closing takes 30 s at most.
  stop_grace_period: 35s
  # The memory budget is half of this, and 256 MiB at most unless VLTAVA_MEMORY_MAX_BYTES is set.
  mem_limit: 512m
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings
  VLTAVA_APPLICATION_ID: demo
  VLTAVA_BOOTSTRAP_SERVERS: kafka:9092
  VLTAVA_NUM_STANDBY_REPLICAS: "1"
  VLTAVA_HTTP_LISTEN: 0.0.0.0:8080
  VLTAVA_HTTP_TOKEN: ${TOKEN:?put a random one in .env}

services:
  app-1:
    <<: *instance
    environment:
      <<: *settings
      VLTAVA_APPLICATION_SERVER: app-1:8080
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["state-1:/var/lib/vltava"]

  app-2:
    <<: *instance
    environment:
      <<: *settings
      VLTAVA_APPLICATION_SERVER: app-2:8080
    ports: ["127.0.0.1:8082:8080"]
    volumes: ["state-2:/var/lib/vltava"]

  kafka:
    image: apache/kafka:4.4.0
    environment:
      CLUSTER_ID: dmx0YXZhLWNvbXBvc2UtMQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: NETWORK://0.0.0.0:9092,HOST://0.0.0.0:29092,CONTROLLER://0.0.0.0:9093
      KAFKA_ADVERTISED_LISTENERS: NETWORK://kafka:9092,HOST://127.0.0.1:29092,CONTROLLER://kafka:9093
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: NETWORK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: NETWORK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      # The demo never stops writing.
      KAFKA_LOG_RETENTION_HOURS: "24"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 15s
      timeout: 15s
      start_period: 2m
    restart: unless-stopped
    ports: ["127.0.0.1:29092:29092"]
    volumes: ["kafka:/var/lib/kafka/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [token]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      # Anyone on this machine may look, and there is no account with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/vltava.json
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/vltava.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/vltava.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/vltava.json:ro

secrets:
  token:
    environment: TOKEN

volumes:
  state-1:
  state-2:
  kafka:
  prometheus:
