# Two replicas of the bus on three NATS nodes, with example subscriptions and a sink. See docs/docker.md.

x-token: &token ${EVENTBUS_TOKEN:-example-token}

x-nats: &nats
  image: nats:2.15-alpine
  restart: unless-stopped
  networks: [store]
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    timeout: 5s
    start_period: 1m

x-eventbus: &eventbus
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-bus: &bus
  <<: *eventbus
  restart: unless-stopped
  # A stop waits 10 s for requests, and then for deliveries, whose timeout is 15 s by default.
  stop_grace_period: 40s
  # A replica waits for NATS by itself, and two nodes of three are enough.
  depends_on: [nats1, nats2, nats3]
  networks: [default, store]
  environment:
    EVENTBUS_NATS_URL: nats://nats1:4222,nats://nats2:4222,nats://nats3:4222
    EVENTBUS_REPLICAS: "3"
    EVENTBUS_SHARDS: "4"
    EVENTBUS_MAX_STORE: 4GiB
    EVENTBUS_TOKENS: admin:${EVENTBUS_TOKEN:-example-token}
    EVENTBUS_ALLOW_SINK: &subnet ${EVENTBUS_SUBNET:-172.29.80.0/24}
    # For commands run inside the container.
    EVENTBUS_TOKEN: *token

services:
  nats1:
    <<: *nats
    command: [--config, /etc/nats/cluster.conf, --name, nats1]
    volumes: ["./deploy/nats.conf:/etc/nats/cluster.conf:ro", "nats1:/data"]
  nats2:
    <<: *nats
    command: [--config, /etc/nats/cluster.conf, --name, nats2]
    volumes: ["./deploy/nats.conf:/etc/nats/cluster.conf:ro", "nats2:/data"]
  nats3:
    <<: *nats
    command: [--config, /etc/nats/cluster.conf, --name, nats3]
    volumes: ["./deploy/nats.conf:/etc/nats/cluster.conf:ro", "nats3:/data"]

  bus1:
    <<: *bus
    ports: ["127.0.0.1:8080:8080"]
  bus2:
    <<: *bus
    ports: ["127.0.0.1:8081:8080"]

  apply:
    <<: *eventbus
    command: [apply, --file, /subscriptions.yaml]
    depends_on:
      bus1: {condition: service_healthy}
      bus2: {condition: service_healthy}
    environment:
      EVENTBUS_URL: http://bus1:8080
      EVENTBUS_TOKEN: *token
    volumes: ["./deploy/subscriptions.yaml:/subscriptions.yaml:ro"]
    healthcheck: {disable: true}

  sink:
    <<: *eventbus
    command: [listen, ":9090"]
    restart: unless-stopped
    # So that "up -d" returns only when the subscriptions exist.
    depends_on:
      apply: {condition: service_completed_successfully}
    # It would print every probe.
    healthcheck: {disable: true}

networks:
  # Its range is fixed, because the bus sends to no private address that it has not been told of.
  default:
    ipam:
      config:
        - subnet: *subnet
  # NATS asks for no password, so only the replicas share a network with it.
  store:
    internal: true

volumes:
  nats1:
  nats2:
  nats3:
