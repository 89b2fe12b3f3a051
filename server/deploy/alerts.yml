# Prometheus alerts for cubes-server. List this file under `rule_files`, and scrape each replica's
# --metrics-listen address in a job named `cubes`.
groups:
  - name: cubes
    rules:
      - alert: CubesDown
        expr: up{job="cubes"} == 0 or absent(up{job="cubes"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A replica does not respond, or Prometheus has found none.

      # The other reasons are client errors.
      - alert: CubesRefusingCallers
        expr: rate(cubes_refused_total{reason=~".+_full"}[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The server is full. Add replicas, or raise the limit that the reason names.

      # Large calls are rejected from seven eighths of the limit.
      - alert: CubesNearMemoryLimit
        expr: avg_over_time(cubes_memory_used_bytes[5m]) / cubes_memory_limit_bytes > 0.75
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Connections and calls hold over three quarters of --max-memory.

      - alert: CubesCertificateExpiring
        expr: cubes_certificate_expiry_timestamp_seconds - time() < 14 * 24 * 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The TLS certificate expires within two weeks.

      - alert: CubesReloadFailed
        expr: cubes_credentials_reload_failed == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A TLS file or the token file is invalid. The server's log names it.
