# docker build --tag kakehi .
# docker run --rm kakehi demo
# docker run --rm --volume "$PWD:/home/kakehi" --user "$(id -u)" kakehi sync orders.toml --at "2027-01-02 10:15"

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/kakehi --root /usr/local && strip /usr/local/bin/kakehi

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 kakehi
COPY --from=build /usr/local/bin/kakehi /usr/local/bin/kakehi
USER 1000
WORKDIR /home/kakehi
ENTRYPOINT ["kakehi"]
CMD ["--help"]
