# Your API believes the gateway's headers, so nothing else may reach it. Change the labels to those of your pods: a
# policy that selects no pod protects nothing, and any other policy that admits callers to the API overrides this one.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-through-sealwick
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [api, redis]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: sealwick}
---
# Redis's replicas and Sentinels talk to each other.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis-peers
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: redis}
---
# The admin port has no authentication. The kubelet's probes are always let through.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sealwick
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sealwick}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8443}]
    - ports: [{port: 9901}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
