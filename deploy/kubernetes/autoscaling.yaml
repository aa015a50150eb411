apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: dredge-compactor
spec:
  scaleTargetRef: {name: dredge-compactor}
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    # NATS's own count would be too low: consumers hold tasks back so that tables take turns.
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated:9090
        query: sum(max by (state) (dredge_queue_depth))
        threshold: "8" # tasks for each replica
