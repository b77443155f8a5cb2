FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY app app
RUN python -m venv /opt/cascadegate \
    && /opt/cascadegate/bin/pip install --no-cache-dir -c constraints.txt ".[postgres]"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home --home-dir /data cascadegate
COPY --from=build /opt/cascadegate /opt/cascadegate
# The store and downloaded models go under the home folder.
ENV HOME=/data PATH=/opt/cascadegate/bin:$PATH
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8400
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8400/healthz', timeout=4)"]
ENTRYPOINT ["cascadegate"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8400"]
