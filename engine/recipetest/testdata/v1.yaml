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
