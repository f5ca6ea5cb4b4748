# A worker. Build on it to add your agent and your projects' toolchains. This file has not been run.
FROM python:3.13-slim-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap git && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml constraints.txt README.md /src/
COPY src /src/src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[postgres]" && rm -rf /src
RUN useradd --create-home mendloop && install -d -o mendloop -m 700 /home/mendloop/state
USER mendloop
ENV MENDLOOP_HOME=/home/mendloop/state
ENTRYPOINT ["mendloop"]
CMD ["run"]
