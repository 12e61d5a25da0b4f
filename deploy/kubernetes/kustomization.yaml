# kubectl apply -k deploy/kubernetes, in the namespace of your API. docs/installing.md lists what must exist first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, network-policy.yaml]
# The map's name changes with its contents, so an edit rolls the pods.
configMapGenerator:
  - {name: sealwick, files: [sealwick.yaml]}
images:
  - {name: sealwick, newName: registry.example.com/sealwick, newTag: 0.2.0}
