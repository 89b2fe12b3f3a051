# For `promtool test rules`. Only the replica `bad` has each fault.
rule_files:
  - ../../server/deploy/alerts.yml
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="cubes", instance="good"}', values: 1+0x5 0 1+0x20}
      - {series: 'up{job="cubes", instance="bad"}', values: 1+0x10 0+0x20}
      - {series: 'cubes_refused_total{instance="good", reason="case_too_large"}', values: 0+9x30}
      - {series: 'cubes_refused_total{instance="good", reason="memory_full"}', values: 0+0x15 5+0x15}
      - {series: 'cubes_refused_total{instance="bad", reason="memory_full"}', values: 0+9x30}
      - {series: 'cubes_memory_used_bytes{instance="good"}', values: 70+0x30}
      - {series: 'cubes_memory_used_bytes{instance="bad"}', values: 80+0x30}
      - {series: 'cubes_memory_limit_bytes{instance="good"}', values: 100+0x30}
      - {series: 'cubes_memory_limit_bytes{instance="bad"}', values: 100+0x30}
      - {series: 'cubes_certificate_expiry_timestamp_seconds{instance="good"}', values: 1300000+0x30}
      - {series: 'cubes_certificate_expiry_timestamp_seconds{instance="bad"}', values: 1200000+0x30}
      - {series: 'cubes_credentials_reload_failed{instance="good"}', values: 0+0x30}
      - {series: 'cubes_credentials_reload_failed{instance="bad"}', values: 1+0x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (max_over_time(ALERTS{alertstate="firing"}[25m]))
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="CubesDown", instance="bad"}', value: 1}
          - {labels: '{alertname="CubesRefusingCallers", instance="bad"}', value: 1}
          - {labels: '{alertname="CubesNearMemoryLimit", instance="bad"}', value: 1}
          - {labels: '{alertname="CubesCertificateExpiring", instance="bad"}', value: 1}
          - {labels: '{alertname="CubesReloadFailed", instance="bad"}', value: 1}
  - interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="CubesDown"}', value: 1}
