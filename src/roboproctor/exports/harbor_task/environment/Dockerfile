FROM python:3.11-slim-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends libegl1 libgl1 libgl1-mesa-dri && rm -rf /var/lib/apt/lists/*
COPY . /opt/proctor
RUN sh /opt/proctor/install.sh
ENV ROBOT_SOCKET=/run/robot/robot.sock ROBOT_PRACTICE=/run/robot/practice MUJOCO_GL=egl
WORKDIR /workspace
