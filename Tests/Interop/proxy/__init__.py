"""The gateway as a reverse proxy: lifecycle, listeners, upstreams, traffic and limits."""
