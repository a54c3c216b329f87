# docker compose -f deploy/compose.yaml up --build
# It needs Docker 28 or later, not rootless, on cgroup v2. docs/deploying.md explains each privilege.
name: tollbox
services:
  tollbox:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    image: tollbox
    # Published on loopback alone. For other machines, put --require-key or --pay-to in place of --open.
    command: [serve, --open]
    ports: ["127.0.0.1:8402:8402"]
    volumes: ["data:/data"]
    cap_drop: [ALL]
    cap_add: [SETUID, SETGID]
    cgroup: private
    security_opt:
      - seccomp=unconfined
      - systempaths=unconfined
      - writable-cgroups=true
      # On Ubuntu 24.04 and later, load deploy/apparmor on the host and set TOLLBOX_APPARMOR=tollbox.
      - apparmor=${TOLLBOX_APPARMOR:-unconfined}
    init: false
    stop_grace_period: 5m
    restart: unless-stopped
volumes:
  data:
