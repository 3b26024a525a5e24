FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/eventbus ./cmd/eventbus \
    && mkdir -p /writable/data /writable/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /writable /
COPY --from=build /out/eventbus /usr/local/bin/
USER 65532:65532
# The default --data-dir lies here. EVENTBUS_DATA_DIR would clash with --nats-url.
WORKDIR /data
ENV EVENTBUS_LISTEN=:8080
EXPOSE 8080
HEALTHCHECK --interval=5s --timeout=15s --start-period=1m CMD ["eventbus", "health"]
ENTRYPOINT ["eventbus"]
CMD ["serve"]
