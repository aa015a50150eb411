# Each alert has an entry in docs/runbook.md.
groups:
  - name: dredge
    rules:
      - alert: DredgeNoConsumer
        expr: absent(dredge_workers)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No dredge consumer reports, so no table is being looked at."
          runbook: "docs/runbook.md#dredgenoconsumer"
      - alert: DredgeNoCompactor
        expr: max by (job) (dredge_workers) == 0 and max by (job) (dredge_queue_depth) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Tasks are queued, and no compactor is running."
          runbook: "docs/runbook.md#dredgenocompactor"
      - alert: DredgeTableHalted
        expr: max by (job, table) (dredge_table_stalled{state="halted"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "dredge has halted {{ $labels.table }}."
          runbook: "docs/runbook.md#dredgetablehalted"
      - alert: DredgeTableStalled
        expr: max by (job, table) (dredge_table_stalled{state=~"blocked|failing|refused"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Work on {{ $labels.table }} is at a stop."
          runbook: "docs/runbook.md#dredgetablestalled"
      - alert: DredgeTablePaused
        expr: max by (job, table) (dredge_table_stalled{state="paused"}) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has been paused for a day."
          runbook: "docs/runbook.md#dredgetablepaused"
      - alert: DredgeBacklogOld
        expr: max by (job, table, scope) (dredge_table_backlog_commits) > 50 and max by (job, table, scope) (dredge_table_backlog_age_seconds) > 6 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has many old commits that are not compacted."
          runbook: "docs/runbook.md#dredgebacklogold"
      - alert: DredgePlanOld
        expr: max by (job, table) (dredge_table_plan_age_seconds) > 2 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A plan of {{ $labels.table }} has been pending for over two hours."
          runbook: "docs/runbook.md#dredgeplanold"
      - alert: DredgeQueueLong
        expr: sum by (job) (max by (job, state) (dredge_queue_depth)) > 20 * (max by (job) (dredge_workers) > 0)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The compactors have been far behind for an hour."
          runbook: "docs/runbook.md#dredgequeuelong"
      - alert: DredgeLockHeldLong
        expr: histogram_quantile(0.99, sum by (job, le) (rate(dredge_lock_hold_seconds_bucket[30m]))) > 10
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "dredge holds tables' locks for over ten seconds, and writers wait for it."
          runbook: "docs/runbook.md#dredgelockheldlong"
      - alert: DredgeTakeovers
        expr: sum by (job) (increase(dredge_takeovers_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A Hudi job has run or undone one of dredge's plans."
          runbook: "docs/runbook.md#dredgetakeovers"
      - alert: DredgeSettingsStale
        expr: dredge_settings_stale == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps its old settings, since the new ones are bad."
          runbook: "docs/runbook.md#dredgesettingsstale"
      - alert: DredgeSweepFailing
        expr: dredge_sweep_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot list every table, so some may get no upkeep."
          runbook: "docs/runbook.md#dredgesweepfailing"
