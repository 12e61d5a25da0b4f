# TCP goes straight to the pods. An Ingress would end TLS itself, and with it the post-quantum key exchange.
apiVersion: v1
kind: Service
metadata:
  name: sealwick
  labels: {app.kubernetes.io/name: sealwick}
spec:
  type: LoadBalancer
  # Keeps the client's address, which rate limits and logs use.
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: sealwick}
  ports:
    - {name: https, port: 443, targetPort: https}
