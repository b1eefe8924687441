FROM python:3.11-slim

ENV CANDOR_HOME=/data PYTHONUNBUFFERED=1
RUN useradd --uid 10001 --no-create-home candor && install --directory --owner candor --mode 700 /data

COPY . /source
RUN pip install --no-cache-dir --constraint /source/requirements.lock /source && rm -r /source

USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/readyz', timeout=5)"]
CMD ["candor", "serve", "--host", "0.0.0.0", "--port", "8000"]
