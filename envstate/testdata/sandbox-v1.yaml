# Every key of version 1, those of both back ends.
project_type: self-host
self_host:
  version: 1
  backend: agentkit
  cloud: volcengine
  region: cn-shanghai
  sandbox:
    id: tool-123
    pending: galley-tool-k3v7q2m4x6ab
    created: {tool: tool-123, backend: agentkit, cloud: volcengine, region: cn-beijing}
    image_url: registry.example.com/tool:1
    command: /opt/gem/run.sh
    port: 8080
    cpu_milli: 2000
    memory_mb: 4096
    env: {LANG: C.UTF-8}
  runtime:
    image_url: registry.example.com/runtime:1
    role_name: evals
    cpu_milli: 1000
    memory_mb: 2048
    env: {LOG_LEVEL: debug}
    binary: bin/galley
    network: evals
    docker_socket: /run/docker.sock
    max_sessions: 8
  environment:
    id: env_test
    base_url: https://queue.example.com
    key: "${QUEUE_KEY}"
