# Settings come from .env; see .env.example and docs/guides/docker.md. No service loads that whole file, because a worker
# runs code from pull requests and must hold none of the server's keys, secrets or passwords but Redis's.
name: planlock

x-planlock: &planlock
  build: .
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in .env, with openssl rand -hex 32}@redis:6379
  PLANLOCK_CONFIG: /etc/planlock/operator.yml
  GHE_HOST: ${GHE_HOST:-}
  GHE_PROTOCOL: ${GHE_PROTOCOL:-}
  HTTPS_PROXY: ${HTTPS_PROXY:-}
  HTTP_PROXY: ${HTTP_PROXY:-}
  NO_PROXY: ${NO_PROXY:-}

x-operator: &operator
  type: bind
  source: ${PLANLOCK_CONFIG:-./operator.yml}
  target: /etc/planlock/operator.yml
  read_only: true
  bind: { create_host_path: false }

services:
  server:
    <<: *planlock
    command: [server]
    environment:
      <<: *environment
      PLANLOCK_KEY: ${PLANLOCK_KEY:?Set it in .env, with openssl rand -hex 32}
      DATABASE_URL: postgres://planlock:${POSTGRES_PASSWORD:?Set it in .env, with openssl rand -hex 32}@postgres/planlock
      APP_ID: ${APP_ID:?Set it in .env, from the settings page of the App}
      WEBHOOK_SECRET: ${WEBHOOK_SECRET:?Set it in .env, from the settings page of the App}
      PRIVATE_KEY_PATH: /run/secrets/app-key
      PLANLOCK_URL: ${PLANLOCK_URL:-}
      PLANLOCK_METRICS_TOKEN: ${PLANLOCK_METRICS_TOKEN:-}
      GITHUB_CLIENT_ID: ${GITHUB_CLIENT_ID:-}
      GITHUB_CLIENT_SECRET: ${GITHUB_CLIENT_SECRET:-}
    secrets: [app-key]
    volumes: [*operator]
    ports: ["127.0.0.1:${PORT:-3000}:3000"]
    networks: [default, database]
    stop_grace_period: 1m
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }

  worker:
    <<: *planlock
    command: [worker]
    # A default container allows no namespaces, so the sandbox is `user`: root runs each plan under a uid of its own.
    # NET_ADMIN is for the network limit, whose rules are in the container's own network.
    user: "0:0"
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID, SETUID, NET_ADMIN]
    environment:
      <<: *environment
      PLANLOCK_URL: http://server:3000
      # It may be unset, since only a running server can make it. The worker then stops, and says how.
      PLANLOCK_WORKER_TOKEN: ${PLANLOCK_WORKER_TOKEN:-}
    volumes: [*operator, "worker-data:/var/lib/planlock", "provider-cache:/var/cache/planlock"]
    # A worker finishes its runs before it exits. Killing it in an apply can lose state, so this must outlast `timeout`.
    stop_grace_period: 2h
    # Compose stops services in the reverse order, so the server is still there to take the last results.
    depends_on:
      redis: { condition: service_healthy }
      server: { condition: service_healthy }

  postgres:
    # A later major version cannot read this one's files: back up, and restore into a new volume.
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: planlock
      POSTGRES_DB: planlock
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres-data:/var/lib/postgresql/data"]
    # The worker, and so every run, is not on this network.
    networks: [database]
    stop_grace_period: 1m
    healthcheck:
      # Over TCP, because the server that the image starts while it creates the database has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=planlock]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    command: [redis-server, /etc/redis.conf]
    configs: [{ source: redis, target: /etc/redis.conf }]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis-data:/data"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -qx PONG"]
      interval: 5s
      start_period: 1m

configs:
  # It holds no record. The append-only file is where the first start finds those of an earlier release.
  redis:
    content: |
      requirepass "${REDIS_PASSWORD}"
      appendonly yes
      appendfsync everysec
      maxmemory-policy noeviction

secrets:
  app-key:
    file: ${PRIVATE_KEY_PATH:?Set it in .env, to the .pem file of the App}

networks:
  database:
    internal: true

volumes:
  postgres-data:
  redis-data:
  worker-data:
  provider-cache:
