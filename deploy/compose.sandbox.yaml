# Add this file for code_interpreter. Its sandbox makes user namespaces and mounts a /proc of its own,
# which Docker's default profiles forbid. The container still has no capability and no root user.
services:
  locum:
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
