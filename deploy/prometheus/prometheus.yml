# Every web process reports the whole console, so one target is enough: the console's own address.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: recovery-console
    scrape_interval: 30s
    scheme: https
    authorization:
      credentials_file: recovery-metrics-token # Holds RECOVERY_METRICS_TOKEN.
    static_configs:
      - targets: [console.example.com]
