# The exam, for machines that do not run Linux. See docs/hosts.md.
FROM node:22-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends \
    bubblewrap ca-certificates git libegl1 libgl1 libgl1-mesa-dri libseccomp2 python3 python3-venv
COPY pyproject.toml README.md LICENSE /opt/source/
COPY src /opt/source/src
RUN python3 -m venv /opt/roboproctor && /opt/roboproctor/bin/pip install --no-cache-dir /opt/source
ENV PATH=/opt/roboproctor/bin:$PATH ROBOPROCTOR_CACHE=/cache
WORKDIR /study
ENTRYPOINT ["roboproctor"]
