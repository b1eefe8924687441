# Put the three secrets in .env first. docs/operation.md shows how.
name: candor

x-candor: &candor
  build: .
  restart: unless-stopped
  env_file: .env  # optional settings and providers' keys go there too
  environment:
    CANDOR_SECRET_KEY: ${CANDOR_SECRET_KEY:?Set CANDOR_SECRET_KEY in .env}
    DATABASE_URL: postgres://candor:${POSTGRES_PASSWORD}@postgres:5432/candor
    REDIS_URL: redis://:${REDIS_PASSWORD}@redis:6379/0

services:
  gateway:
    <<: *candor
    command: [candor, serve, --host, 0.0.0.0, --port, "8000", --workers, "2"]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["gateway:/data"]  # records wait here while the database is away
    stop_grace_period: 320s  # longer than streams are given to finish
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  worker: &worker
    <<: *candor
    command: [celery, -A, gateway.celery, worker, --queues, candor, --concurrency, "2"]
    healthcheck:
      test: [CMD, celery, -A, gateway.celery, inspect, ping, --timeout, "5"]
      interval: 60s
      timeout: 30s
    depends_on:
      gateway: {condition: service_healthy}  # it migrates the database

  responder:  # a background response holds a process until it ends, and must not hold up the periodic jobs
    <<: *worker
    command: [celery, -A, gateway.celery, worker, --queues, candor-responses, --concurrency, "2"]
    volumes: ["responder:/data"]

  beat:
    <<: *candor
    command: [celery, -A, gateway.celery, beat]
    healthcheck: {disable: true}  # it listens to nothing, and is restarted if it ends
    depends_on:
      gateway: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: candor
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, candor]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    # Nothing here needs saving: spend is rebuilt from the database.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?Set REDIS_PASSWORD in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
      retries: 12

volumes:
  gateway:
  responder:
  postgres:
