# A gateway with Redis and Prometheus, in front of a stand-in API: docker compose up --build
name: sealwick

x-gateway: &gateway
  build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ./sealwick.yaml:/etc/sealwick/sealwick.yaml:ro
    - state:/var/lib/sealwick

services:
  # The first time, makes a master secret, a signing key and a self-signed certificate.
  setup:
    <<: *gateway
    network_mode: none
    working_dir: /var/lib/sealwick
    entrypoint: [sh, -ec]
    command:
      - |
        test -e master.key || sealwick keys generate --out master.key
        test -e dev/sealwick.yaml || sealwick init dev >/dev/null

  gateway:
    <<: *gateway
    depends_on:
      setup: {condition: service_completed_successfully}
      redis: {condition: service_healthy}
      api: {condition: service_started}
    ports: ["127.0.0.1:8443:8443"]
    networks: [outside, api, store]
    healthcheck:
      test: [CMD, sealwick, request, --fail, "http://127.0.0.1:9901/readyz"]
      interval: 5s
    stop_grace_period: 45s  # more than drain.delay and drain.timeout together
    ulimits: {nofile: 131072}
    restart: unless-stopped

  # Put your API here. It publishes no port, so callers cannot go around the gateway.
  api:
    image: nginx:stable-alpine
    networks: [api]
    restart: unless-stopped

  redis:
    image: redis:8-alpine
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    networks: [outside]
    restart: unless-stopped

networks:
  outside: {}
  api: {internal: true}
  store: {internal: true}

volumes:
  state: {}
  redis: {}
  prometheus: {}
