apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: dredge
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: dredge}
  podMetricsEndpoints:
    - port: http
      authorization:
        credentials: {name: dredge, key: DREDGE_API_KEY}
