# Every key of version 1.
version: 1
name: whole
request:
  benchmark: harbor
  harness: nop
  model: some-model
  env: docker
  benchmark_params: {}
  harness_params: {}
  env_params: {resources.cpu: 2}
  recipes: [builtin]
task:
  id: hello
  metadata: {added: 2026-01-02, tags: [a]}
  environment: {docker_image: "acme/hello:1", resources: {memory_mb: 512}}
  timeouts: {agent_s: 1.5}
plan:
  task: hello
  provider: docker
  image: acme/hello:1
  resources: {cpu: 2, memory_mb: 512}
  timeouts: {setup_s: 600, agent_s: 1.5}
  network: {mode: public}
  recipes: [harbor]
---
name: from a path
request: {benchmark: swebench_verified}
task: {id: acme__web-12, path: data/rows.jsonl}
plan_has:
  image: acme/row:1
  workdir: null
  env: {}
---
name: refused
request: {benchmark: harbor}
task: {id: hello}
error: the plan has no image
---
name: every key of an inline task
request: {benchmark: harbor, env: modal}
task:
  id: hello
  environment:
    docker_image: acme/hello:1
    dockerfile: environment/Dockerfile
    dockerfile_workdir: /app
    verifier_image: acme/judge:1
    verifier_dockerfile: tests/Dockerfile
    resources: {cpu: 1.5, memory_mb: 2G, memory_limit_mb: 4096, storage_mb: 10G, gpu: 1, gpu_types: [H100]}
  workdir: /srv
  user: agent
  timeouts: {setup_s: 60, agent_s: 120, verifier_s: 30}
  network: {mode: allowlist, allowed_hosts: [example.com]}
  env: {LEVEL: "1"}
  verifier: {user: root, resources: {memory_mb: 1G}, network: {mode: no-network}}
plan_has:
  workdir: /srv
  user: agent
  resources: {cpu: 1.5, memory_mb: 2048, memory_limit_mb: 4G, storage_mb: 10240, gpu: 1, gpu_types: [H100]}
  timeouts: {setup_s: 60, agent_s: 120, verifier_s: 30}
  network: {mode: allowlist, allowed_hosts: [example.com]}
  env: {LEVEL: "1"}
  verifier: {image: acme/judge:1, user: root, resources: {memory_mb: 1024}, network: {mode: no-network}}
