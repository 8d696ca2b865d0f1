# Portico on one machine. docs/deployment.md says how to make the .env file beside this one.
name: portico

services:
  portico:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      PORTICO_DATABASE_URL: postgres://portico:${POSTGRES_PASSWORD:?make it with openssl rand -hex 24}@postgres/portico
      PORTICO_SECRET_KEY: ${PORTICO_SECRET_KEY:?make it with openssl rand -base64 32}
      PORTICO_REDIS_URL: redis://valkey:6379
      PORTICO_BASE_URL: ${PORTICO_BASE_URL:-http://localhost:8080}
      # Change stop_grace_period with it.
      PORTICO_DRAIN: 30m
    # Any other setting can go in this file too, such as PORTICO_SMTP_URL and PORTICO_MAIL_FROM for mail.
    env_file:
      - path: .env
        required: false
    ports:
      - 127.0.0.1:8080:8080
    read_only: true
    # On disk, since exports pass through it.
    volumes: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30m15s
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
      valkey:
        condition: service_started

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: portico
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256m
    healthcheck:
      # Over TCP, because the server that runs during the first set-up answers on the socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=portico]
      interval: 2s
      retries: 60
    restart: unless-stopped

  # It holds only rate windows, so nothing is saved.
  valkey:
    image: valkey/valkey:8-alpine
    command: [valkey-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, volatile-ttl]
    restart: unless-stopped

volumes:
  postgres:
