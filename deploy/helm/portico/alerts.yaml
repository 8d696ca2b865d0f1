# Prometheus rules, for a scrape job named `portico`. The chart installs them, and they also work as a rule file.
groups:
  - name: portico
    rules:
      - alert: PorticoDown
        expr: absent(up{job="portico"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica answers its scrape.
      - alert: PorticoDatabaseDown
        expr: portico_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot reach Postgres, and answers calls with 503.
      - alert: PorticoServerErrors
        expr: >-
          sum(rate(portico_http_requests_total{status=~"5.."}[5m])) / sum(rate(portico_http_requests_total[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 2% of requests get a 5xx.
      - alert: PorticoSharedWindowsDown
        expr: portico_shared_windows_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica cannot reach Redis, and counts rate limits in Postgres.
      - alert: PorticoSheddingLoad
        expr: sum(rate(portico_shed_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls are being refused for overload. Check Postgres's commit times, then add replicas.
      - alert: PorticoTurnsFailing
        expr: sum(rate(portico_turns_total{state="failed"}[10m])) / sum(rate(portico_turns_total[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 20% of turns fail. A model provider may be down.
      - alert: PorticoRunsKeepRecovering
        expr: sum(rate(portico_recovered_runs_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Runs keep being taken over from other replicas, so some are crashing or stalling.
      - alert: PorticoWebhooksFailing
        expr: >-
          sum(rate(portico_webhook_attempts_total{status!="delivered"}[15m]))
          / sum(rate(portico_webhook_attempts_total[15m])) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over half of webhook attempts fail. Check outgoing traffic.
      - alert: PorticoJobFailing
        expr: >-
          sum by (name) (rate(portico_job_rounds_total{outcome!="ok"}[15m]))
          / sum by (name) (rate(portico_job_rounds_total[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most rounds of a background job fail. Its log lines carry its name.
