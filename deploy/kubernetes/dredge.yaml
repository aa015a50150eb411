kafka: [kafka:9092]
nats: nats://nats:4222
http-listen: :9091
json: true
tables-under: s3://lake/warehouse
overrides:
  hoodie.write.lock.provider: dredge.hudi.NatsLockProvider
  hoodie.write.concurrency.mode: OPTIMISTIC_CONCURRENCY_CONTROL
