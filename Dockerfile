FROM python:3.11-slim AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# Everything in the lock is fetched and checked, but only what Loopfuse needs is installed.
COPY requirements.lock .
RUN pip download --require-hashes --no-deps --requirement requirements.lock --dest /wheels
COPY . .
RUN python -m venv /opt/loopfuse \
    && /opt/loopfuse/bin/pip install --no-index --find-links /wheels .

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home loopfuse \
    && install --directory --owner loopfuse /data
COPY --from=build /opt/loopfuse /opt/loopfuse
ENV PATH=/opt/loopfuse/bin:$PATH \
    XDG_DATA_HOME=/data \
    LOOPFUSE_HOST=0.0.0.0 \
    LOOPFUSE_PORT=7070 \
    LOOPFUSE_JSON_LOGS=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 7070
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client as h, os, sys; c = h.HTTPConnection('127.0.0.1', int(os.environ['LOOPFUSE_PORT'])); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["loopfuse"]
CMD ["serve"]
