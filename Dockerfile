FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --bin joiner && hack/image-root.sh target/release/joiner /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["/usr/local/bin/joiner"]
CMD ["run"]
