# For a scrape job named "manifold" that reaches each replica directly.
groups:
  - name: manifold
    rules:
      - alert: ManifoldDown
        expr: up{job="manifold"} == 0 or absent(up{job="manifold"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A replica cannot be scraped, or none is known.

      - alert: ManifoldStoreUnavailable
        expr: manifold_store_available == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The store cannot be reached, so whatever needs it fails.

      - alert: ManifoldConfigStale
        expr: manifold_config_stale == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The last reload failed, so an older config is serving.

      - alert: ManifoldCircuitOpen
        expr: max by (job, server) (manifold_server_circuit{state="closed"} == bool 0) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A server's circuit has not closed.

      - alert: ManifoldCallsFailing
        expr: |
          sum by (job, server) (rate(manifold_calls_total{outcome=~"unreachable|timeout|broken_reply|crashed|breaker_open|internal"}[5m]))
            / sum by (job, server) (rate(manifold_calls_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of a server's calls fail.

      - alert: ManifoldCallsQueued
        expr: manifold_server_queued_calls > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Calls keep waiting for a server's maxConcurrent.

      - alert: ManifoldShortOfRoom
        expr: manifold_server_short_of_room == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A server's calls wait for room, or its processes are ended to make some.
          description: >-
            Each of its processes takes
            {{ with printf "max(manifold_server_process_bytes{server=%q})" $labels.server | query }}{{ . | first | value | humanize1024 }}B{{ end }}.
            Give the gateway more memory, or set "isolation": "shared" if callers may share one process.

      # Idle sessions and processes make way for new ones, so those may be full.
      - alert: ManifoldNearLimit
        expr: manifold_pool_used{pool!~"maxSessions|maxProcess.*"} / manifold_pool_limit > 0.75
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over three quarters of a limit is in use.

      - alert: ManifoldShedding
        expr: rate(manifold_shed_total[5m]) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: A limit keeps refusing requests.

      - alert: ManifoldAuditLost
        expr: increase(manifold_audit_lost_total[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: An output of the audit trail has lost entries.

      - alert: ManifoldAuditLate
        expr: manifold_audit_delay_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An output of the audit trail is not taking entries.
