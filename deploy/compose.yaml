# Locum, Postgres and Ollama on one machine. docs/deploying.md has the steps.
name: locum

services:
  locum:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      LOCUM_API_KEY: ${LOCUM_API_KEY:?set it in deploy/.env}
      LOCUM_SECRET_KEY: ${LOCUM_SECRET_KEY:?set it in deploy/.env}
      LOCUM_DATABASE_URL: postgresql://locum@postgres/locum
      # Apart from the URL, where it would need escaping.
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in deploy/.env}
      LOCUM_MODEL_URL: http://ollama:11434/v1
      LOCUM_MODEL: &model ${LOCUM_MODEL:-llama3.2}
      # Ollama answers one request at a time. The others wait in Locum, where projects take turns.
      LOCUM_MODEL_CONCURRENCY: 2
    ports:
      - 127.0.0.1:8570:8570
    volumes:
      - data:/var/lib/locum
      - cache:/var/cache/locum
      - /tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # LOCUM_DRAIN_SECONDS, and time to hand over.
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
      pull-model:
        condition: service_completed_successfully

  postgres:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: locum
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql
    shm_size: 256mb
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on its Unix socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=locum]
      interval: 3s
      retries: 40
    restart: unless-stopped

  ollama:
    image: &ollama ollama/ollama
    environment:
      OLLAMA_CONTEXT_LENGTH: 16384
      OLLAMA_NO_CLOUD: 1
    volumes:
      - models:/root/.ollama
    healthcheck:
      test: [CMD, ollama, list]
      interval: 3s
      retries: 40
    restart: unless-stopped

  pull-model:
    image: *ollama
    entrypoint: [sh, -c, 'ollama show "$$MODEL" >/dev/null 2>&1 || ollama pull "$$MODEL"']
    environment:
      OLLAMA_HOST: ollama:11434
      MODEL: *model
    depends_on:
      ollama:
        condition: service_healthy

volumes:
  cache:
  data:
  models:
  postgres:
