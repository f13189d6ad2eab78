# docker build -t warmgate --build-arg EXTRAS="cluster documents" .
ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
# Any of: cluster documents http3 local ocr otel semantic
ARG EXTRAS="cluster documents semantic"
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements requirements
RUN python -m venv /opt/warmgate \
    && for pins in base ${EXTRAS}; do \
        /opt/warmgate/bin/pip install --no-deps --only-binary :all: -r "requirements/${pins}.txt" || exit 1; \
    done
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN /opt/warmgate/bin/pip install --no-deps --no-build-isolation .

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/warmgate warmgate \
    && install -d -o warmgate -g warmgate -m 700 /var/lib/warmgate /var/cache/warmgate
COPY --from=build /opt/warmgate /opt/warmgate
# The data folder is then /var/lib/warmgate, for every command.
ENV PATH=/opt/warmgate/bin:$PATH \
    XDG_DATA_HOME=/var/lib \
    XDG_CACHE_HOME=/var/cache/warmgate \
    WARMGATE_CONFIG=/etc/warmgate/warmgate.yaml \
    WARMGATE_LOG_FORMAT=json
USER 10001:10001
VOLUME ["/var/lib/warmgate", "/var/cache/warmgate"]
EXPOSE 4141
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 4141, timeout=4); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["warmgate"]
CMD ["serve", "--host", "0.0.0.0", "--port", "4141"]
