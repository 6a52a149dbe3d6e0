# A Claude self-hosted environment in AgentKit's cloud.
# Replace each <placeholder>, then run `galley sandbox create` and `galley env create`.
# Any value can be "${VAR}". This file can hold a secret, so git is told to ignore it.
project_type: self-host
self_host:
  version: 1
  backend: agentkit
  region: cn-beijing
  # The Tool: the sandbox in which Claude's tool calls run.
  sandbox:
    id: "" # `galley sandbox create` fills this in
    image_url: "<tool-image>"
    command: /opt/gem/run.sh
    port: 8080
  # The Runtime: the worker that takes sessions from the queue. It is billed for as long as it exists.
  runtime:
    image_url: "<runtime-image>" # its own command must start the worker
    role_name: "" # if empty, galley finds or creates AgentKit's default IAM role
    cpu_milli: 1000
    memory_mb: 2048
  # The queue: a self-hosted environment and its key, from the Claude Console.
  environment:
    id: "<environment-id>"
    base_url: https://api.anthropic.com
    key: "<environment-key>" # or "${ANTHROPIC_ENVIRONMENT_KEY}"
