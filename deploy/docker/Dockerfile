# From the repository's root: docker build -f deploy/docker/Dockerfile -t sealwick .
FROM swift:6.3-bookworm AS build
# Debian removes old versions from its archive, so a pinned one would stop the build.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends make && rm -rf /var/lib/apt/lists/*
WORKDIR /usr/src/sealwick
COPY Makefile ./
COPY deploy/bootstrap deploy/bootstrap
RUN make libraries
COPY . .
RUN make install DESTDIR=/staged

FROM debian:13-slim
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
  && useradd --uid 10001 --user-group --home-dir /var/lib/sealwick --shell /usr/sbin/nologin sealwick \
  && install -d -m 0700 -o sealwick -g sealwick /var/lib/sealwick
COPY --from=build /staged/ /
USER 10001:10001
# Commands look for sealwick.yaml here.
WORKDIR /etc/sealwick
EXPOSE 8443 9901
ENTRYPOINT ["sealwick"]
CMD ["run"]
