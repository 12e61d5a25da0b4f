# yaml-language-server: $schema=/usr/share/sealwick/sealwick.schema.json
# Relative paths start at this file, and the user `sealwick` must be able to read what they name.
# After an edit: systemctl reload sealwick

listen:
  - {address: 0.0.0.0:443, certificate: tls/fullchain.pem, key: tls/key.pem}
admin: 127.0.0.1:9901
state_dir: /var/lib/sealwick  # the service can write only here and in /var/log/sealwick

upstreams:
  api: http://127.0.0.1:8080

# app_attest:
#   app_ids: [TEAMID1234.com.example.app]

routes:
  - path: /
    upstream: api
    signature: enforce  # on a live API, start with `monitor`
