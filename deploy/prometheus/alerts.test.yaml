# Each test has series that must fire its alert, and series that must not.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="manifold",instance="a"}', values: 0x20 }
      - { series: 'up{job="manifold",instance="b"}', values: 1x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ManifoldDown
        exp_alerts:
          - exp_labels: { severity: critical, job: manifold, instance: a }
            exp_annotations:
              summary: A replica cannot be scraped, or none is known.

  - interval: 1m
    input_series:
      - { series: 'manifold_store_available{instance="a"}', values: 0x20 }
      - { series: 'manifold_store_available{instance="b"}', values: 1x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ManifoldStoreUnavailable
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: The store cannot be reached, so whatever needs it fails.

  - interval: 1m
    input_series:
      - { series: 'manifold_config_stale{instance="a"}', values: 1x20 }
      - { series: 'manifold_config_stale{instance="b"}', values: 1x2 0x17 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ManifoldConfigStale
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: The last reload failed, so an older config is serving.

  - interval: 1m
    input_series:
      - { series: 'manifold_server_circuit{server="a",state="closed"}', values: 0x20 }
      - { series: 'manifold_server_circuit{server="b",state="closed"}', values: 1x20 }
      - { series: 'manifold_server_circuit{server="b",state="open"}', values: 0x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ManifoldCircuitOpen
        exp_alerts:
          - exp_labels: { severity: warning, server: a }
            exp_annotations:
              summary: A server's circuit has not closed.

  - interval: 1m
    input_series:
      - { series: 'manifold_calls_total{server="a",outcome="ok"}', values: 0+90x20 }
      - { series: 'manifold_calls_total{server="a",outcome="timeout"}', values: 0+10x20 }
      - { series: 'manifold_calls_total{server="b",outcome="tool_error"}', values: 0+99x20 }
      - { series: 'manifold_calls_total{server="b",outcome="timeout"}', values: 0+1x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ManifoldCallsFailing
        exp_alerts:
          - exp_labels: { severity: warning, server: a }
            exp_annotations:
              summary: Over 5% of a server's calls fail.

  - interval: 1m
    input_series:
      - { series: 'manifold_server_queued_calls{server="a"}', values: 3x20 }
      - { series: 'manifold_server_queued_calls{server="b"}', values: 0x17 3x2 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ManifoldCallsQueued
        exp_alerts:
          - exp_labels: { severity: warning, server: a }
            exp_annotations:
              summary: Calls keep waiting for a server's maxConcurrent.

  - interval: 1m
    input_series:
      - { series: 'manifold_pool_used{pool="maxCalls"}', values: 80x20 }
      - { series: 'manifold_pool_limit{pool="maxCalls"}', values: 100x20 }
      - { series: 'manifold_pool_used{pool="maxSessions"}', values: 100x20 }
      - { series: 'manifold_pool_limit{pool="maxSessions"}', values: 100x20 }
      - { series: 'manifold_pool_used{pool="maxStreams"}', values: 70x20 }
      - { series: 'manifold_pool_limit{pool="maxStreams"}', values: 100x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ManifoldNearLimit
        exp_alerts:
          - exp_labels: { severity: warning, pool: maxCalls }
            exp_annotations:
              summary: Over three quarters of a limit is in use.

  - interval: 1m
    input_series:
      - { series: 'manifold_shed_total{pool="maxCalls"}', values: 0+5x20 }
      - { series: 'manifold_shed_total{pool="maxStreams"}', values: 7x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ManifoldShedding
        exp_alerts:
          - exp_labels: { severity: critical, pool: maxCalls }
            exp_annotations:
              summary: A limit keeps refusing requests.

  - interval: 1m
    input_series:
      - { series: 'manifold_server_short_of_room{server="browser"}', values: 1x20 }
      - { series: 'manifold_server_process_bytes{server="browser"}', values: 209715200x20 }
      - { series: 'manifold_server_short_of_room{server="files"}', values: 0x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ManifoldShortOfRoom
        exp_alerts:
          - exp_labels: { severity: warning, server: browser }
            exp_annotations:
              summary: A server's calls wait for room, or its processes are ended to make some.
              description: >-
                Each of its processes takes 200MiB.
                Give the gateway more memory, or set "isolation": "shared" if callers may share one process.

  - interval: 1m
    input_series:
      - { series: 'manifold_audit_lost_total{output="collector"}', values: 0x15 9x5 }
      - { series: 'manifold_audit_lost_total{output="files"}', values: 0x20 }
      - { series: 'manifold_audit_delay_seconds{output="collector"}', values: 0+60x20 }
      - { series: 'manifold_audit_delay_seconds{output="files"}', values: 1x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ManifoldAuditLost
        exp_alerts:
          - exp_labels: { severity: critical, output: collector }
            exp_annotations:
              summary: An output of the audit trail has lost entries.
      - eval_time: 20m
        alertname: ManifoldAuditLate
        exp_alerts:
          - exp_labels: { severity: warning, output: collector }
            exp_annotations:
              summary: An output of the audit trail is not taking entries.
