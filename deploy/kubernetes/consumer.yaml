apiVersion: apps/v1
kind: Deployment
metadata:
  name: dredge-consumer
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: dredge, app.kubernetes.io/component: consumer}
  template:
    metadata:
      labels: {app.kubernetes.io/component: consumer}
    spec:
      containers:
        - name: dredge
          args: [serve, "--roles=consumer,syncer"]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
---
# The status page, the API and Hudi's HTTP callback.
apiVersion: v1
kind: Service
metadata:
  name: dredge
spec:
  selector: {app.kubernetes.io/name: dredge, app.kubernetes.io/component: consumer}
  ports:
    - {name: http, port: 9091, targetPort: http}
