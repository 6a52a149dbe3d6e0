# A Claude self-hosted environment on your own Docker engine.
# Replace each <placeholder>, then run `galley sandbox create` and `galley env create`.
# Any value can be "${VAR}". This file can hold a secret, so git is told to ignore it.
project_type: self-host
self_host:
  version: 1
  backend: docker
  # The Tool: the image in which Claude's tool calls run, one container for each session.
  sandbox:
    id: "" # `galley sandbox create` fills this in
    image_url: "<tool-image>" # any image with /bin/bash, such as python:3.13
    cpu_milli: 0 # limits for each sandbox; 0 is none
    memory_mb: 0
  # The Runtime: a container that runs `galley env worker`. It is given the Docker socket.
  runtime:
    binary: "" # a static Linux galley, if the one that you run is not
    network: "" # the Docker network of the worker and its sandboxes, if not the default
    max_sessions: 4
  # The queue: a self-hosted environment and its key, from the Claude Console.
  environment:
    id: "<environment-id>"
    base_url: https://api.anthropic.com
    key: "<environment-key>" # or "${ANTHROPIC_ENVIRONMENT_KEY}"
