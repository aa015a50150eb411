# promtool test rules deploy/prometheus/alerts_test.yaml
# Each case has one series that must fire the alert, and most have one that must not.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'dredge_workers{job="dredge"}', values: 2x2 stale}
    alert_rule_test:
      - {alertname: DredgeNoConsumer, eval_time: 0m}
      - alertname: DredgeNoConsumer
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No dredge consumer reports, so no table is being looked at.", runbook: "docs/runbook.md#dredgenoconsumer"}
  - interval: 1m
    input_series:
      - {series: 'dredge_workers{job="idle"}', values: 0x60}
      - {series: 'dredge_queue_depth{job="idle",state="queued"}', values: 0x60}
      - {series: 'dredge_workers{job="dredge"}', values: 0x60}
      - {series: 'dredge_queue_depth{job="dredge",state="queued"}', values: 3x60}
    alert_rule_test:
      - {alertname: DredgeNoCompactor, eval_time: 0m}
      - alertname: DredgeNoCompactor
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: dredge, severity: critical}
            exp_annotations: {summary: "Tasks are queued, and no compactor is running.", runbook: "docs/runbook.md#dredgenocompactor"}
  - interval: 1m
    input_series:
      - {series: 'dredge_table_stalled{job="dredge",table="/a",state="halted"}', values: 1x60}
      - {series: 'dredge_table_stalled{job="dredge",table="/b",state="paused"}', values: 1x60}
    alert_rule_test:
      - {alertname: DredgeTableHalted, eval_time: 0m}
      - alertname: DredgeTableHalted
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: dredge, table: /a, severity: critical}
            exp_annotations: {summary: "dredge has halted /a.", runbook: "docs/runbook.md#dredgetablehalted"}
  - interval: 1m
    input_series:
      - {series: 'dredge_table_stalled{job="dredge",table="/a",state="failing"}', values: 1x20 stale}
      - {series: 'dredge_table_stalled{job="dredge",table="/a",state="blocked"}', values: _x20 1x40}
      - {series: 'dredge_table_stalled{job="dredge",table="/b",state="failing"}', values: _x30 1x30}
    alert_rule_test:
      - {alertname: DredgeTableStalled, eval_time: 0m}
      - alertname: DredgeTableStalled
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: dredge, table: /a, severity: warning}
            exp_annotations: {summary: "Work on /a is at a stop.", runbook: "docs/runbook.md#dredgetablestalled"}
  - interval: 1m
    input_series:
      - {series: 'dredge_table_stalled{job="dredge",table="/a",state="paused"}', values: 1x1600}
      - {series: 'dredge_table_stalled{job="dredge",table="/b",state="paused"}', values: _x600 1x1000}
    alert_rule_test:
      - {alertname: DredgeTablePaused, eval_time: 0m}
      - alertname: DredgeTablePaused
        eval_time: 25h
        exp_alerts:
          - exp_labels: {job: dredge, table: /a, severity: warning}
            exp_annotations: {summary: "/a has been paused for a day.", runbook: "docs/runbook.md#dredgetablepaused"}
  - interval: 1m
    input_series:
      - {series: 'dredge_table_backlog_commits{job="dredge",table="/a",scope="data"}', values: 60x60}
      - {series: 'dredge_table_backlog_age_seconds{job="dredge",table="/a",scope="data"}', values: 30000x60}
      - {series: 'dredge_table_backlog_commits{job="dredge",table="/quiet",scope="data"}', values: 2x60}
      - {series: 'dredge_table_backlog_age_seconds{job="dredge",table="/quiet",scope="data"}', values: 900000x60}
    alert_rule_test:
      - {alertname: DredgeBacklogOld, eval_time: 0m}
      - alertname: DredgeBacklogOld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: dredge, table: /a, scope: data, severity: warning}
            exp_annotations: {summary: "/a has many old commits that are not compacted.", runbook: "docs/runbook.md#dredgebacklogold"}
  - interval: 1m
    input_series:
      - {series: 'dredge_table_plan_age_seconds{job="dredge",table="/a"}', values: 7000+60x60}
      - {series: 'dredge_table_plan_age_seconds{job="dredge",table="/b"}', values: 0+60x60}
    alert_rule_test:
      - {alertname: DredgePlanOld, eval_time: 0m}
      - alertname: DredgePlanOld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: dredge, table: /a, severity: warning}
            exp_annotations: {summary: "A plan of /a has been pending for over two hours.", runbook: "docs/runbook.md#dredgeplanold"}
  - interval: 1m
    input_series:
      - {series: 'dredge_queue_depth{job="dredge",state="queued"}', values: 4x90}
      - {series: 'dredge_queue_depth{job="dredge",state="held"}', values: 40x90}
      - {series: 'dredge_workers{job="dredge"}', values: 2x90}
      - {series: 'dredge_queue_depth{job="two",instance="a",state="held"}', values: 30x90}
      - {series: 'dredge_queue_depth{job="two",instance="b",state="held"}', values: 30x90}
      - {series: 'dredge_workers{job="two"}', values: 2x90}
    alert_rule_test:
      - {alertname: DredgeQueueLong, eval_time: 0m}
      - alertname: DredgeQueueLong
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: dredge, severity: warning}
            exp_annotations: {summary: "The compactors have been far behind for an hour.", runbook: "docs/runbook.md#dredgequeuelong"}
  - interval: 1m
    input_series:
      - {series: 'dredge_lock_hold_seconds_bucket{job="dredge",le="10"}', values: 0+9x90}
      - {series: 'dredge_lock_hold_seconds_bucket{job="dredge",le="30"}', values: 0+10x90}
      - {series: 'dredge_lock_hold_seconds_bucket{job="dredge",le="+Inf"}', values: 0+10x90}
      - {series: 'dredge_lock_hold_seconds_bucket{job="fast",le="10"}', values: 0+10x90}
      - {series: 'dredge_lock_hold_seconds_bucket{job="fast",le="30"}', values: 0+10x90}
      - {series: 'dredge_lock_hold_seconds_bucket{job="fast",le="+Inf"}', values: 0+10x90}
    alert_rule_test:
      - {alertname: DredgeLockHeldLong, eval_time: 0m}
      - alertname: DredgeLockHeldLong
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: dredge, severity: warning}
            exp_annotations: {summary: "dredge holds tables' locks for over ten seconds, and writers wait for it.", runbook: "docs/runbook.md#dredgelockheldlong"}
  - interval: 1m
    input_series:
      - {series: 'dredge_takeovers_total{job="dredge"}', values: 0x10 1x50}
      - {series: 'dredge_takeovers_total{job="before"}', values: 4x60}
    alert_rule_test:
      - {alertname: DredgeTakeovers, eval_time: 0m}
      - alertname: DredgeTakeovers
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: dredge, severity: warning}
            exp_annotations: {summary: "A Hudi job has run or undone one of dredge's plans.", runbook: "docs/runbook.md#dredgetakeovers"}
  - interval: 1m
    input_series:
      - {series: 'dredge_settings_stale{instance="a"}', values: 1x60}
      - {series: 'dredge_settings_stale{instance="b"}', values: 0x60}
    alert_rule_test:
      - {alertname: DredgeSettingsStale, eval_time: 0m}
      - alertname: DredgeSettingsStale
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a keeps its old settings, since the new ones are bad.", runbook: "docs/runbook.md#dredgesettingsstale"}
  - interval: 1m
    input_series:
      - {series: 'dredge_sweep_failing{instance="a"}', values: 1x60}
      - {series: 'dredge_sweep_failing{instance="b"}', values: 0x60}
    alert_rule_test:
      - {alertname: DredgeSweepFailing, eval_time: 10m}
      - alertname: DredgeSweepFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a cannot list every table, so some may get no upkeep.", runbook: "docs/runbook.md#dredgesweepfailing"}
