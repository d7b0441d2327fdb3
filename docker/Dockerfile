# From the root of the checkout: docker build -f docker/Dockerfile -t pgbaton .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
COPY . /src
RUN /src/dev package deb

FROM ${BASE}
COPY --from=build /src/dist/*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/*.deb ca-certificates tzdata \
    && apt-get clean \
    && rm -rf /tmp/*.deb /var/lib/apt/lists/*
# A number, so that Kubernetes can check runAsNonRoot.
USER 65534:65534
EXPOSE 7420
ENTRYPOINT ["pgbaton"]
CMD ["serve", "--listen", "0.0.0.0:7420"]
