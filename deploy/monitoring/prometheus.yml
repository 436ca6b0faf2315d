# A whole configuration for Prometheus. Put it beside alerts.yml, the server's ca.crt, and a token:
#
#   ostler token create --role viewer --name prometheus > ostler.token
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: ostler # OstlerServerDown looks for this name
    scheme: https
    tls_config:
      ca_file: ca.crt # from the server's home; leave it out if the server has --tls-cert
    authorization:
      credentials_file: ostler.token
    static_configs:
      - targets: ['localhost:7411']
