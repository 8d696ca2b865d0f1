# From the repository's root: docker build -f deploy/Dockerfile -t portico .
FROM rust:1.95-trixie AS build
WORKDIR /portico
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/portico/target \
    cargo build --release --locked && strip -o /usr/local/bin/portico target/release/portico

# glibc and the root certificates, with no shell and no Postgres: PORTICO_DATABASE_URL is required.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /usr/local/bin/portico /usr/local/bin/portico
USER 65532:65532
ENV PORTICO_LISTEN=0.0.0.0:8080 PORTICO_WORKSPACES_DIR=/tmp/portico-workspaces
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/portico"]
CMD ["serve"]
