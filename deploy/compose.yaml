# The whole console on one Docker host. docs/deploy.md says what goes into .env, beside this file.
name: recovery-console

x-console: &console
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: .env
  environment:
    DATABASE_URL: postgresql://recovery:${POSTGRES_PASSWORD:?set it in .env}@postgres/recovery
    REDIS_URL: redis://redis:6379/0
    RECOVERY_PRODUCTION: "1"
    RECOVERY_BASE_URL: https://${CONSOLE_HOST:?set it in .env}
    RECOVERY_PROXIES: 172.30.87.0/24
    RECOVERY_SECRET_KEY: ${RECOVERY_SECRET_KEY:?set it in .env}
  volumes:
    - home:/var/lib/recovery-console # The audit key and the signed heads.
    - /tmp # On disk, since an upload is unpacked here.
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started

services:
  web:
    <<: *console
    command: [serve, --bind, "0.0.0.0:8000", --processes, "2"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=8)"]
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *console
    command: [worker]
    deploy:
      replicas: 2

  beat:
    <<: *console
    command: [beat]

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      CONSOLE_HOST: ${CONSOLE_HOST}
      CONSOLE_UPSTREAM: web:8000
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: recovery
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, recovery]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # A message only wakes a worker, so none needs keeping.

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.87.0/24

volumes:
  certificates:
  database:
  home:
