# Café's environment
project_type: self-host
session: {ttl: 3600} # not galley's
self_host:
  region: cn-shanghai
  sandbox:
    id: "" # filled in later
    image_url: registry.example.com/tool:1
  runtime:
    image_url: registry.example.com/runtime:1
    env: {LOG_LEVEL: debug}
  environment:
    id: env_test
    base_url: https://queue.example.com
    key: plainword-4821
