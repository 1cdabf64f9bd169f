# From the repository's root: docker build -f deploy/Dockerfile -t streamfilter .
FROM python:3.11-slim AS base
# Kernels are compiled for a class of processor, so that the image runs on other machines than
# its builder. x86-64-v3 is any with AVX2; `--build-arg CPU=generic` suits older ones, and Arm.
ARG CPU=x86-64-v3
ENV PATH=/opt/streamfilter/bin:$PATH NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES=""

FROM base AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY streamfilter streamfilter
RUN python -m venv /opt/streamfilter \
    && pip install --no-cache-dir -c constraints.txt '.[fast,protobuf]' \
    && pip uninstall --yes pip setuptools \
    && find /opt/streamfilter -type d -name tests -prune -exec rm -r {} +
WORKDIR /tmp
RUN export NUMBA_CACHE_DIR=/opt/streamfilter/kernels \
    && streamfilter demo \
    && streamfilter demo --save plant.csv \
    && streamfilter clean plant.csv -o clean.csv \
    && chmod -R a+rX /opt/streamfilter/kernels

FROM base
COPY --from=build /opt/streamfilter /opt/streamfilter
ENV NUMBA_CACHE_DIR=/tmp/kernels MPLCONFIGDIR=/tmp/matplotlib
USER 10001:10001
WORKDIR /tmp
EXPOSE 9464
# Numba reads its cache only from a folder that it can write to, and only /tmp need be writable.
ENTRYPOINT ["sh", "-c", "cp -R /opt/streamfilter/kernels /tmp/ && exec streamfilter \"$@\"", "--"]
CMD ["run", "-c", "/etc/streamfilter/streamfilter.yaml"]
