FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.types.json ./
COPY scripts/bundle.mjs scripts/dictionary.mjs ./scripts/
COPY src ./src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
# tini reaps what stdio servers leave behind; curl is for the health check. Servers that uvx starts need Python,
# and git is for the git server and for packages that come from a repository.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates curl git python3 tini \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node -m 0700 /var/lib/manifold
COPY --from=ghcr.io/astral-sh/uv:0.12.21 /uv /uvx /usr/local/bin/
WORKDIR /app
COPY package.json LICENSE ./
COPY --from=build /app/node_modules ./node_modules
COPY --from=build /app/dist ./dist

# "dataDir" defaults to a folder under XDG_STATE_HOME. If the config sets "listen.port", set HEALTH_PORT to match.
ENV NODE_ENV=production XDG_STATE_HOME=/var/lib/manifold HEALTH_PORT=8420
VOLUME /var/lib/manifold
# The "node" user, by number so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
EXPOSE 8420

# The second try is for "listen.tls", whose certificate will not name this address.
HEALTHCHECK --interval=30s --timeout=10s --start-period=20s \
  CMD curl --fail --silent --max-time 4 --noproxy '*' "http://127.0.0.1:$HEALTH_PORT/healthz" \
  || curl --fail --silent --max-time 4 --noproxy '*' --insecure "https://127.0.0.1:$HEALTH_PORT/healthz" \
  || exit 1

# The image holds no config: mount one. On this address the gateway refuses to start without "auth".
ENTRYPOINT ["tini", "--", "node", "/app/dist/cli/main.js"]
CMD ["serve", "--config", "/etc/manifold/gateway.config.json", "--host", "0.0.0.0"]
