# From the repository's root: docker build --file deploy/Dockerfile --tag locum:0.1.0 .

FROM python:3.11-slim-bookworm AS build
# Any of anthropic, bedrock, gemini and otel, separated by commas.
ARG EXTRAS=otel
WORKDIR /source
COPY . .
# This also fetches Node from conda-forge and packages from npm, to build the console. Both stay in this stage.
# hadolint ignore=DL3013
RUN python -m venv /opt/locum \
    && /opt/locum/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim-bookworm
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap fonts-wqy-microhei tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-log-init --home-dir /var/lib/locum locum \
    && install --directory --owner locum --group locum --mode 0700 /var/lib/locum /var/cache/locum
COPY --from=build /opt/locum /opt/locum
ENV PATH=/opt/locum/bin:$PATH \
    LOCUM_DATA_DIR=/var/lib/locum \
    LOCUM_CACHE_DIR=/var/cache/locum
USER 10001:10001
WORKDIR /var/lib/locum
VOLUME ["/var/lib/locum", "/var/cache/locum"]
EXPOSE 8570
HEALTHCHECK --interval=10s --start-period=2m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8570); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
# tini collects the processes that a killed worker leaves behind.
ENTRYPOINT ["tini", "--", "locum"]
CMD ["serve", "--host", "0.0.0.0"]
