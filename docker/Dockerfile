# From the repository's root:
#   docker build -f docker/Dockerfile -t evlive .
#   docker build -f docker/Dockerfile -t evlive:openeb --target openeb \
#     --build-arg OPENEB_KEY_URL=... --build-arg OPENEB_APT_URL=... .

# Prophesee builds its packages for Ubuntu's own Python.
FROM ubuntu:24.04 AS python
# dv-processing needs libatomic1.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates libatomic1 python3 \
 && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update \
 && apt-get install -y --no-install-recommends python3-venv \
 && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY drivers drivers
COPY models models
COPY service service
COPY training training
RUN python3 -m venv /opt/evlive \
 && /opt/evlive/bin/pip install --no-cache-dir .

FROM python AS runtime
COPY --from=build /opt/evlive /opt/evlive
RUN useradd --uid 8346 --groups dialout,plugdev --home-dir /var/lib/evlive --create-home evlive
# Listening beyond loopback makes the daemon demand a token, which it keeps in /var/lib/evlive/token.
ENV PATH=/opt/evlive/bin:$PATH \
    EVLIVE_HOST=0.0.0.0 \
    EVLIVE_PORT=8346 \
    XDG_CONFIG_HOME=/var/lib \
    NUMBA_CACHE_DIR=/var/lib/evlive/kernels
USER 8346
WORKDIR /var/lib/evlive
VOLUME /var/lib/evlive
EXPOSE 8346
HEALTHCHECK --interval=30s --timeout=5s --start-period=60s \
  CMD ["python3", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['EVLIVE_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["evlive"]
CMD ["serve"]

# Adds the vendor's binary OpenEB 5 packages, which exist for x86-64 only.
FROM runtime AS openeb
USER 0
# Both addresses are in Prophesee's guide to installing OpenEB from packages.
ARG OPENEB_KEY_URL
ARG OPENEB_APT_URL
# Without BuildKit every stage is built, wanted or not, so this one must pass with no addresses.
RUN if [ -z "$OPENEB_KEY_URL$OPENEB_APT_URL" ]; then \
      echo "OpenEB is left out: OPENEB_KEY_URL and OPENEB_APT_URL are not set." >&2; exit 0; \
    fi \
 && /usr/bin/python3 -c "import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])" \
      "${OPENEB_KEY_URL:?}" /etc/apt/keyrings/prophesee.asc \
 && echo "deb [signed-by=/etc/apt/keyrings/prophesee.asc] ${OPENEB_APT_URL:?} noble main" \
      > /etc/apt/sources.list.d/openeb.list \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends metavision-openeb python3-numpy \
 && rm -rf /var/lib/apt/lists/* \
 && /usr/bin/python3 -c "import metavision_hal"
USER 8346

# Last, so that it is the default.
FROM runtime AS slim
