# Three replicas on Valkey, behind nginx. See docs/operations.md.
name: manifold

x-replica: &replica
  build: ../..
  restart: unless-stopped
  # limits.shutdownMs, and time to end child processes
  stop_grace_period: 45s
  read_only: true
  # Packages and callers' homes are on the volume. This home is for servers with "home": "shared".
  tmpfs: [/tmp, "/home/node:uid=1000,gid=1000,exec"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    MANIFOLD_SECRET: ${MANIFOLD_SECRET:?set it in .env}
    ADMIN_KEY: ${ADMIN_KEY:?set it in .env}
    STORE_PASSWORD: ${STORE_PASSWORD:?set it in .env}
  depends_on:
    valkey: { condition: service_healthy }

# The folder, since a mounted file would not follow an editor's rename.
x-config: &config ./config:/etc/manifold:ro

services:
  # Each replica's audit trail is in a named volume, which outlasts "docker compose down".
  manifold-1:
    <<: *replica
    volumes: [*config, "state-1:/var/lib/manifold"]
  manifold-2:
    <<: *replica
    volumes: [*config, "state-2:/var/lib/manifold"]
  manifold-3:
    <<: *replica
    volumes: [*config, "state-3:/var/lib/manifold"]

  valkey:
    image: valkey/valkey:8-alpine
    restart: unless-stopped
    # It holds callers' connected accounts, so it is kept on disk.
    command: [valkey-server, --appendonly, "yes", --requirepass, "${STORE_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${STORE_PASSWORD}
    volumes: ["valkey:/data"]
    healthcheck:
      test: [CMD-SHELL, "valkey-cli ping | grep -q PONG"]
      interval: 5s

  nginx:
    image: nginx:stable-alpine
    restart: unless-stopped
    # Plain HTTP, so on loopback only. Add TLS before publishing it further.
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on:
      manifold-1: { condition: service_healthy }
      manifold-2: { condition: service_healthy }
      manifold-3: { condition: service_healthy }

volumes:
  state-1:
  state-2:
  state-3:
  valkey:
