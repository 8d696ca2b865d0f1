rule_files: [../../deploy/helm/portico/alerts.yaml]
tests:
  - name: A healthy service with a few errors and one crash is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="portico"}', values: 1x60}
      - {series: portico_database_up, values: 1x60}
      - {series: portico_shared_windows_up, values: 1x60}
      - {series: 'portico_http_requests_total{status="200"}', values: 0+1000x60}
      - {series: 'portico_http_requests_total{status="503"}', values: 0+5x60}
      - {series: portico_shed_total, values: 0x60}
      - {series: 'portico_turns_total{state="completed"}', values: 0+100x60}
      - {series: 'portico_turns_total{state="failed"}', values: 0+5x60}
      - {series: portico_recovered_runs_total, values: 0x10 40x50}
      - {series: 'portico_webhook_attempts_total{status="delivered"}', values: 0+100x60}
      - {series: 'portico_webhook_attempts_total{status="pending"}', values: 0+10x60}
      - {series: 'portico_job_rounds_total{name="renew_leases",outcome="ok"}', values: 0+15x60}
      - {series: 'portico_job_rounds_total{name="renew_leases",outcome="error"}', values: 0x10 3x50}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}
  - name: Every alert can fire
    interval: 1m
    input_series:
      - {series: 'up{job="portico"}', values: 0x60}
      - {series: portico_database_up, values: 0x60}
      - {series: portico_shared_windows_up, values: 0x60}
      - {series: 'portico_http_requests_total{status="200"}', values: 0+1000x60}
      - {series: 'portico_http_requests_total{status="503"}', values: 0+50x60}
      - {series: portico_shed_total, values: 0+50x60}
      - {series: 'portico_turns_total{state="completed"}', values: 0+100x60}
      - {series: 'portico_turns_total{state="failed"}', values: 0+50x60}
      - {series: portico_recovered_runs_total, values: 0+1x60}
      - {series: 'portico_webhook_attempts_total{status="delivered"}', values: 0+10x60}
      - {series: 'portico_webhook_attempts_total{status="pending"}', values: 0+100x60}
      - {series: 'portico_job_rounds_total{name="renew_leases",outcome="panic"}', values: 0+15x60}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 1h, exp_samples: [{labels: "{}", value: 9}]}
