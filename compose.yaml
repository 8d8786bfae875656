# The team set-up, for an HTTPS proxy on this machine to stand in front of. See docs/deploying.md.
services:
  olygrade:
    build: .
    restart: unless-stopped
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["home:/data"]
    environment:
      OLYGRADE_URL: ${OLYGRADE_URL:?set it to the address that people use}
      DATABASE_URL: postgres://olygrade@postgres/olygrade
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
      CELERY_BROKER_URL: redis://redis/0
      OLYGRADE_JUDGE_URL:
      OLYGRADE_JUDGE_MODEL:
      OLYGRADE_JUDGE_API_KEY:
      OLYGRADE_JUDGE_REASONING_EFFORT:
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
  postgres:
    image: postgres:15
    restart: unless-stopped
    volumes: ["database:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: olygrade
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "olygrade"]
      interval: 5s
  redis:
    image: redis:7
    restart: unless-stopped
volumes:
  home:
  database:
