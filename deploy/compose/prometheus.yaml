global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yaml]
scrape_configs:
  - job_name: kubewitness
    authorization: {credentials_file: /run/secrets/token}
    static_configs:
      - targets: ["kubewitness:9780"]
