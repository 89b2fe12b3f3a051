# From the repository's root: docker build -f server/deploy/Dockerfile -t cubes-server .
# The image has both programs and no shell. It has no TLS or token until you give it some.

FROM docker.io/library/rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN server/deploy/build-static /out

FROM scratch
COPY --from=build /out/cubes-server /out/cubes /bin/
USER 65532:65532
# [::] serves IPv6 and IPv4, or only IPv4 where IPv6 is disabled.
ENV PATH=/bin CUBES_LISTEN=[::]:50051 CUBES_METRICS_LISTEN=[::]:9464 CUBES_LOG_FORMAT=json
# With TLS or another port, set this and the client's certificate variables to match.
ENV CUBES_SERVER=127.0.0.1:50051
EXPOSE 50051 9464
HEALTHCHECK --interval=10s --timeout=5s CMD ["/bin/cubes", "health"]
ENTRYPOINT ["/bin/cubes-server"]
