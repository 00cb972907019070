# Pawl, Temporal on PostgreSQL and a small Kubernetes, for trying things out. Every port is on loopback.
#
#   docker compose up --build
#   export KUBECONFIG=$PWD/.kube/config    # Temporal UI is at http://127.0.0.1:8233
name: pawl

services:
  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: temporal
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the server that runs during initialisation listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 60

  temporal-schema:
    image: temporalio/admin-tools:1.30.1
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: '5432'
      SQL_USER: temporal
      SQL_PASSWORD: temporal
    entrypoint: [sh, -euc]
    command:
      - |
        prepare() {
          temporal-sql-tool --db "$$1" create
          temporal-sql-tool --db "$$1" setup-schema -v 0.0
          temporal-sql-tool --db "$$1" update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility

  temporal:
    image: temporalio/server:1.30.1
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: '5432'
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: temporal
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    configs:
      - { source: temporal, target: /etc/temporal/dynamic.yaml }
    ports: ['127.0.0.1:7233:7233']

  temporal-namespace:
    image: temporalio/admin-tools:1.30.1
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [sh, -c]
    command:
      - until temporal operator namespace describe -n default || temporal operator namespace create -n default; do sleep 2; done

  temporal-ui:
    image: temporalio/ui:2.49.1
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      # The UI is served over plain HTTP, and could otherwise send no signal.
      TEMPORAL_CSRF_COOKIE_INSECURE: 'true'
    ports: ['127.0.0.1:8233:8080']

  # k3s applies whatever it finds in its manifests folder.
  crds:
    build: .
    user: root
    entrypoint: [sh, -c, 'pawl crds > /manifests/pawl.yaml']
    volumes: [manifests:/manifests]

  kubernetes:
    image: rancher/k3s:v1.34.1-k3s1
    depends_on:
      crds: { condition: service_completed_successfully }
    command:
      - server
      - --node-name=k3s
      - --node-label=topology.kubernetes.io/zone=local-a
      - --disable=traefik,metrics-server
      - --write-kubeconfig=/kube/config
      - --write-kubeconfig-mode=644
    privileged: true
    tmpfs: [/run, /var/run]
    volumes:
      - kubernetes:/var/lib/rancher/k3s
      - manifests:/var/lib/rancher/k3s/server/manifests
      - ./.kube:/kube
    # 8080 is Pawl's, which shares this network.
    ports: ['127.0.0.1:6443:6443', '127.0.0.1:8080:8080']
    healthcheck:
      test: [CMD, kubectl, --kubeconfig=/kube/config, get, --raw=/readyz]
      interval: 2s
      retries: 90

  pubsub:
    image: google/cloud-sdk:emulators
    command: [gcloud, beta, emulators, pubsub, start, --project=pawl, '--host-port=0.0.0.0:8085']
    ports: ['127.0.0.1:8085:8085']

  pawl:
    build: .
    command: [run]
    # The kubeconfig names 127.0.0.1, which this way is right both here and on the host.
    network_mode: service:kubernetes
    depends_on:
      kubernetes: { condition: service_healthy }
      temporal-namespace: { condition: service_completed_successfully }
      pubsub: { condition: service_started }
    environment:
      KUBECONFIG: /kube/config
      TEMPORAL_ADDRESS: temporal:7233
      PUBSUB_EMULATOR_HOST: pubsub:8085
      AWS_EC2_METADATA_DISABLED: 'true'
      METADATA_SERVER_DETECTION: none
    volumes: ['./.kube:/kube:ro']
    read_only: true

configs:
  temporal:
    content: |
      system.enableActivityEagerExecution:
        - value: true

volumes:
  postgres:
  kubernetes:
  manifests:
