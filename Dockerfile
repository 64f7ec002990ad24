ARG NODE_IMAGE=node:24-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --include=dev --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts
# SQLite comes prebuilt, so a base image that cannot load it fails here and not at the first start.
RUN node --input-type=module --eval 'new (await import("@photostructure/sqlite")).DatabaseSync(":memory:").close()'

FROM ${NODE_IMAGE} AS tools
RUN apt-get update && apt-get install --yes --no-install-recommends unzip
ARG TARGETARCH
ARG RELEASES=https://github.com
ARG OPENTOFU_VERSION=1.11.5
ARG OPENTOFU_SHA256_AMD64=901121681e751574d739de5208cad059eddf9bd739b575745cf9e3c961b28a13
ARG OPENTOFU_SHA256_ARM64=1b79f8fe3cbf7ac0540507bb6bd0ecab1675c78393bbf492867eaabb79840eec
ARG TERRAGRUNT_VERSION=1.0.6
ARG TERRAGRUNT_SHA256_AMD64=896dfcd22a1110ea7ccb4b767b01dc9452853d1c246d4c8ec4395da2febb2ba1
ARG TERRAGRUNT_SHA256_ARM64=e4445f7ed916698d286025d786937ab469fb2e07fa5589cb9a9052efcebb0f11
WORKDIR /tools
COPY scripts/download.mjs ./
RUN set -eu; \
    arch="${TARGETARCH:-$(dpkg --print-architecture)}"; \
    case "$arch" in \
      amd64) tofu_sum="$OPENTOFU_SHA256_AMD64"; terragrunt_sum="$TERRAGRUNT_SHA256_AMD64" ;; \
      arm64) tofu_sum="$OPENTOFU_SHA256_ARM64"; terragrunt_sum="$TERRAGRUNT_SHA256_ARM64" ;; \
      *) echo "The image is for amd64 and arm64, not $arch." >&2; exit 1 ;; \
    esac; \
    tofu="$RELEASES/opentofu/opentofu/releases/download/v$OPENTOFU_VERSION"; \
    terragrunt="$RELEASES/gruntwork-io/terragrunt/releases/download/v$TERRAGRUNT_VERSION"; \
    mkdir bin; \
    node download.mjs "$tofu/tofu_${OPENTOFU_VERSION}_linux_$arch.zip" "$tofu_sum" tofu.zip; \
    node download.mjs "$terragrunt/terragrunt_linux_$arch" "$terragrunt_sum" bin/terragrunt; \
    unzip -q tofu.zip tofu -d bin; \
    chmod 755 bin/tofu bin/terragrunt

FROM ${NODE_IMAGE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git git-lfs nftables openssh-client tini util-linux \
    && rm -rf /var/lib/apt/lists/*
COPY --from=tools /tools/bin/ /usr/local/bin/
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json app.yml planlock.schema.json LICENSE ./
# No run's user can enter /etc/planlock, so files mounted there are safe whatever their own modes.
RUN ln -s /app/dist/src/cli/main.js /usr/local/bin/planlock \
    && ln -s /app/dist/src/engine/bin/opentofu.js /usr/local/bin/planlock-engine-opentofu \
    && ln -s /app/dist/src/engine/bin/terraform.js /usr/local/bin/planlock-engine-terraform \
    && install -d -o node -g node -m 700 /var/lib/planlock /etc/planlock \
    && install -d -m 755 /var/cache/planlock
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000 PLANLOCK_DATA_DIR=/var/lib/planlock
# The base image's `node`, by number so that Kubernetes can tell that it is not root. A worker needs `--user 0:0`
# instead, to give each run a user of its own.
USER 1000:1000
EXPOSE 3000
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s \
    CMD ["node", "/app/dist/src/toolchain/health-check.js", "/proc/1/cmdline"]
# tini reaps orphaned providers. It signals Planlock alone, which decides when a run is interrupted.
ENTRYPOINT ["tini", "--", "planlock"]
CMD ["server"]
