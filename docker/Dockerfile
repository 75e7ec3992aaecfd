# Build from the repository's root:  docker build -f docker/Dockerfile -t lit-alt .

FROM python:3.11-slim-bookworm AS base


# A stage of its own, so that an edit that leaves these two lists alone reinstalls nothing.
FROM base AS requirements
WORKDIR /lists
COPY pyproject.toml constraints.txt ./
RUN grep -E '^torch(vision)?==' constraints.txt > torch.txt \
    && python -c "import sys, tomllib; project = tomllib.load(sys.stdin.buffer)['project']; \
        print(*project['dependencies'], *project['optional-dependencies']['encoders'], sep='\n')" \
        < pyproject.toml > dependencies.txt


FROM base

# --model.compile builds C++ and Triton kernels at run time.
# Debian drops superseded versions, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*

ENV PIP_NO_CACHE_DIR=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_ROOT_USER_ACTION=ignore \
    PYTHONUNBUFFERED=1
WORKDIR /opt/lit_alt

# Empty for PyPI's build, which brings its CUDA libraries. `cpu` leaves them out.
ARG TORCH_BUILD=""
COPY --from=requirements /lists/torch.txt /lists/constraints.txt ./
RUN pip install --no-deps -r torch.txt -c constraints.txt \
    ${TORCH_BUILD:+"--index-url=https://download.pytorch.org/whl/$TORCH_BUILD"}

# What torch needs comes from PyPI too, since its own index may lack the pinned versions.
COPY --from=requirements /lists/dependencies.txt ./
RUN pip install -r dependencies.txt -r torch.txt -c constraints.txt

COPY . .
RUN pip install --no-deps .

# Give your own ids, so that the files in mounted folders are yours.
ARG USER_ID=1000
ARG GROUP_ID=1000
RUN groupadd --non-unique --gid "$GROUP_ID" researcher \
    && useradd --non-unique --no-log-init --create-home --uid "$USER_ID" --gid "$GROUP_ID" researcher \
    && install --directory --owner researcher --group researcher \
        /workspace /workspace/data /workspace/runs
USER $USER_ID:$GROUP_ID
WORKDIR /workspace
VOLUME ["/workspace/data", "/workspace/runs"]

ENTRYPOINT ["lit-alt"]
CMD ["--help"]
