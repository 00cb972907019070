# Debian, because Temporal's native core needs glibc.
FROM node:24-slim AS build
WORKDIR /app
COPY . .
RUN npm ci --ignore-scripts
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts
# Temporal ships its core for every platform, and a container runs on one.
RUN find node_modules/@temporalio/core-bridge/releases -mindepth 1 -maxdepth 1 ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} +

FROM node:24-slim
WORKDIR /app
# Temporal's core reads the system's certificate authorities, which the slim image lacks.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/node_modules/pawl/bin/pawl.js /usr/local/bin/pawl
ENV NODE_ENV=production PAWL_LOAD=dist/controller.js PAWL_LISTEN=:8080
# By default, V8 and the C library each keep far more free memory than Pawl can use.
ENV NODE_OPTIONS=--max-semi-space-size=8 MALLOC_ARENA_MAX=2 MALLOC_MMAP_THRESHOLD_=131072
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["pawl"]
CMD ["--help"]
