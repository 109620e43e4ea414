# Give each app a job of its own, named cooccur or cooccur-SOMETHING, and list every worker.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: cooccur
    authorization:
      credentials_file: read-token # a file beside this one that holds COOCCUR_READ_TOKEN
    static_configs:
      - targets: ["127.0.0.1:6066", "127.0.0.1:6067"]
