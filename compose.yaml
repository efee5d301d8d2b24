# See "Docker" in docs/operations.md.
name: mailward

services:
  mailward:
    build: .
    restart: unless-stopped
    # Your settings, one NAME='VALUE' on a line.
    env_file:
      - path: mailward.env
        required: false
    ports:
      - "127.0.0.1:8025:8025"
      # When the MX record names this machine, change this to "0.0.0.0:25:2525".
      - "127.0.0.1:2525:2525"
    volumes:
      - data:/var/lib/mailward
    # It collects the embedded database's processes when they end.
    init: true
    # Mailward finishes its work, and then stops the database.
    stop_grace_period: 2m
    shm_size: 256mb
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  data:
