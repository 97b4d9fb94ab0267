# From the root of the workspace: docker build --file deploy/Dockerfile --tag vltava-demo:0.1.0 .

FROM rust:1.95-slim-trixie AS build
# What `cargo install` is to build. It must be one program: `--path . --bin shop`, for example.
ARG PROGRAM="--path crates/vltava-http --example demo"
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/build,sharing=locked \
    cargo install --locked --target-dir /build --root /installed $PROGRAM \
    && mv /installed/bin/* /application

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tini \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 10001 --group 10001 /var/lib/vltava
COPY --from=build /application /usr/local/bin/application
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV VLTAVA_STATE_DIR=/var/lib/vltava
EXPOSE 8080
# Process 1 loses any signal that it has no handler for, and an application has none while it is still connecting.
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/application"]
