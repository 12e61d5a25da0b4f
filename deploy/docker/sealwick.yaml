# yaml-language-server: $schema=../sealwick.schema.json
# The `setup` service makes the files that are named here. Replace those under dev/ before real use.

listen:
  - address: 0.0.0.0:8443
    certificate: /var/lib/sealwick/dev/tls/certificate.pem
    key: /var/lib/sealwick/dev/tls/key.pem
admin: 0.0.0.0:9901
state_dir: /var/lib/sealwick/state
store: redis://redis:6379
secret: ${file:/var/lib/sealwick/master.key}

upstreams:
  api: http://api:80

keys:
  - {id: dev, alg: hmac-sha256, secret: "${file:/var/lib/sealwick/dev/keys/dev.secret}"}

routes:
  - {path: /, upstream: api, signature: enforce}
