"""Several gateways on real Redis and Valkey servers."""
