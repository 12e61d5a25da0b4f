# Sealwick in front of an API on port 8080, part of the way through a rollout. docs/configuration.md has every setting.
#
# To try it, make a certificate and a key beside this file, then start the gateway:
#   sealwick init config/dev
#   sealwick run --config config/sealwick.yaml

listen:
  - address: 127.0.0.1:8443
    certificate: dev/tls/certificate.pem
    key: dev/tls/key.pem
admin: 127.0.0.1:9901
state_dir: dev/state

upstreams:
  api:
    servers: [http://127.0.0.1:8080]
    timeouts: {connect: 2s, response: 30s}

keys:
  - {id: dev, alg: hmac-sha256, secret: "${file:dev/keys/dev.secret}"}

app_attest:
  app_ids: [TEAMID1234.com.example.app]

routes:
  # Whatever no other route matches needs a valid signature.
  - path: /
    upstream: api

  - path: /health
    upstream: api
    signature: off
    rate_limit: {per: address, rate: 5/s, burst: 20}

  # Old versions of the app do not sign yet. Count what would be refused, and refuse nothing.
  - path: /v1
    upstream: api
    signature: monitor

  # Only the genuine app, on a real device, over post-quantum TLS.
  - path: /v2/payments
    upstream: api
    signature: {keys: [devices], cover: [x-account]}
    app_attest: enforce
    require_post_quantum: true
    rate_limit: {per: device, rate: 30/m, burst: 10}

  # iOS may send a background upload hours after the app signed it.
  - path: /v2/uploads
    upstream: api
    signature: {max_age: 12h}
    max_body: 2GiB
    response_timeout: 5m
