# From the repository's root: docker build -f deploy/Dockerfile -t cooccur:0.1.0 .
FROM python:3.11-slim-bookworm AS build
COPY pyproject.toml README.md /src/
COPY stream_app /src/stream_app
RUN python -m venv /opt/cooccur && /opt/cooccur/bin/pip install --no-cache-dir /src

FROM python:3.11-slim-bookworm
COPY --from=build /opt/cooccur /opt/cooccur
COPY deploy/compile_kernels.py deploy/shop.py /opt/cooccur/share/
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp cooccur \
    && install -d -o cooccur -g cooccur -m 700 /data \
    && install -d -o cooccur -g cooccur /var/cache/cooccur
# Numba only uses a cache that it can write to.
ENV PATH=/opt/cooccur/bin:$PATH NUMBA_CACHE_DIR=/var/cache/cooccur
USER 10001:10001
RUN ["python", "/opt/cooccur/share/compile_kernels.py"]
WORKDIR /data
EXPOSE 6066
ENTRYPOINT ["cooccur"]
CMD ["--help"]
