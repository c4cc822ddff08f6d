# Everything on one machine, for a trial. NATS and Grafana have no passwords, so every port is on loopback.
#
#   cd deploy/compose
#   export KUBEWITNESS_ADMIN_TOKEN="$(openssl rand -hex 32)"
#   docker compose up --build --detach
#   docker compose cp kubewitness:/var/lib/kubewitness/webhook.kubeconfig .
#
# Wait 15 seconds for Prometheus's first scrape, and post a recorded incident. sed gives its events today's date,
# because older ones raise no alert.
#
#   gzip -dc ../../testdata/recordings/operator-deletecollection.jsonl.gz |
#     sed -E "s/\"20..-..-..T/\"$(date -u +%F)T/g" |
#     kubectl --kubeconfig webhook.kubeconfig --server https://127.0.0.1:9443 create --raw /audit -f -
#
# `docker compose logs kubewitness` should then say that operator-manager deleted 11 pods in cicd. Grafana is on port 3000,
# Prometheus on 9090, NATS on 4222, and the web pages, which need the token, on 9780.
name: kubewitness
services:
  kubewitness:
    build: ../..
    image: kubewitness:dev
    command:
      - serve
      - --data-dir=/var/lib/kubewitness
      - --listen=:9443
      - --url=https://127.0.0.1:9443
      - --admin-listen=:9780
      - --nats-url=nats://nats:4222
    environment:
      - KUBEWITNESS_SLACK_WEBHOOK_URL
      - KUBEWITNESS_ADMIN_TOKEN=${KUBEWITNESS_ADMIN_TOKEN:?set it to a long random text}
    read_only: true
    restart: on-failure
    depends_on: [nats]
    ports: ["127.0.0.1:9443:9443", "127.0.0.1:9780:9780"]
    volumes: ["kubewitness:/var/lib/kubewitness"]
  nats:
    image: nats:2.12
    command: [--config, /etc/nats/nats.conf]
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats:/data"]
  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    secrets: [token]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/deletions.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/kubewitness.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/kubewitness.yaml:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
secrets:
  token: {environment: KUBEWITNESS_ADMIN_TOKEN}
volumes:
  kubewitness:
  nats:
