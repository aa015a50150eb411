# Edit dredge.yaml, the image and the address in autoscaling.yaml. Then:
#   kubectl create secret generic dredge --from-literal=DREDGE_API_KEY=...
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - consumer.yaml
  - compactor.yaml
  - monitoring.yaml # needs the Prometheus operator
  - autoscaling.yaml # needs KEDA
patches:
  - path: pod.yaml
    target: {kind: Deployment}
images:
  - {name: dredge, newName: dredge, newTag: latest}
configMapGenerator:
  - name: dredge
    files: [dredge.yaml]
    # With a fixed name, a change reaches the running pods, which reload it.
    options: {disableNameSuffixHash: true}
