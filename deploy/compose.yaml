# One Kafka node, two workers and a made-up shop, to try a cluster on one machine. See docs/deploy.md.

x-cooccur: &cooccur
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    topic: {condition: service_completed_successfully}

x-worker: &worker
  <<: *cooccur
  environment:
    COOCCUR_READ_TOKEN: "${COOCCUR_READ_TOKEN:?set it first, as docs/deploy.md shows}"
    COOCCUR_WRITE_TOKEN: "${COOCCUR_WRITE_TOKEN:?set it first, as docs/deploy.md shows}"
  stop_grace_period: 60s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:6066/readyz')"]
    interval: 10s
    start_period: 2m

services:
  kafka:
    image: &kafka apache/kafka:4.3.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 15s
      timeout: 15s
      start_period: 1m

  topic:
    image: *kafka
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092
      --create --if-not-exists --topic clicks --partitions 2
    depends_on:
      kafka: {condition: service_healthy}

  worker-1:
    <<: *worker
    command: >-
      worker --broker kafka:9092 --topic clicks --app shop --partitions 2 --state /data
      --host 0.0.0.0 --port 6066 --advertise http://worker-1:6066
    ports: ["127.0.0.1:6066:6066"]
    volumes: ["worker-1:/data"]

  worker-2:
    <<: *worker
    command: >-
      worker --broker kafka:9092 --topic clicks --app shop --partitions 2 --state /data
      --host 0.0.0.0 --port 6066 --advertise http://worker-2:6066
    ports: ["127.0.0.1:6067:6066"]
    volumes: ["worker-2:/data"]

  shop:
    <<: *cooccur
    entrypoint: [python, /opt/cooccur/share/shop.py]
    command: kafka:9092 clicks

volumes:
  kafka: {}
  worker-1: {}
  worker-2: {}
