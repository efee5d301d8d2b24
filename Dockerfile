# See "Docker" in docs/operations.md.
FROM python:3.11-slim-bookworm AS base

FROM base AS build
# uv.lock fixes what is installed, whichever uv reads it.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir uv
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/mailward UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --extra ses --no-install-project
COPY . .
RUN uv sync --locked --no-dev --extra ses --no-editable

FROM base
# The embedded database's programs. A volume opens only under the major version that made it.
# hadolint ignore=DL3008
RUN mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.d/mailward.conf \
    && apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-15 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-log-init --home-dir /var/lib/mailward mailward \
    && install -d -o mailward -g mailward -m 700 /var/lib/mailward
COPY --from=build /opt/mailward /opt/mailward
# Docker logs a container's terminal too, so the first start must show no token.
ENV PATH=/opt/mailward/bin:$PATH \
    MAILWARD_DATA_DIR=/var/lib/mailward \
    HF_HOME=/var/lib/mailward/models \
    MAILWARD_FIRST_TOKEN=nowhere \
    MAILWARD_HTTP_HOST=0.0.0.0 \
    MAILWARD_SMTP_HOST=0.0.0.0
USER 10001:10001
WORKDIR /var/lib/mailward
VOLUME /var/lib/mailward
EXPOSE 8025 2525
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s CMD ["python", "-I", "-c", "\
import http.client, os, sys; \
server = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('MAILWARD_HTTP_PORT') or 8025)); \
server.request('GET', '/readyz'); \
sys.exit(server.getresponse().status != 200)"]
ENTRYPOINT ["mailward"]
CMD ["serve"]
