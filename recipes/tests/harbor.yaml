version: 1
name: an image wins over a Dockerfile, for the agent and for the verifier
request: {benchmark: harbor}
task:
  id: hello
  environment:
    docker_image: acme/hello:1
    dockerfile: environment/Dockerfile
    verifier_image: acme/tests:1
    verifier_dockerfile: tests/Dockerfile
plan:
  task: hello
  provider: docker
  image: acme/hello:1
  timeouts:
    setup_s: 600
  network:
    mode: public
  verifier:
    image: acme/tests:1
  recipes: [harbor]
---
name: a task with no source runs on the host
request: {benchmark: harbor, env: host_process}
task: {id: hello}
plan_has:
  image: null
  recipes: [harbor]
---
name: a layout parameter is refused
request: {benchmark: harbor, benchmark_params: {workspace_root: /work}}
task: {id: hello, environment: {docker_image: "acme/hello:1"}}
error: unknown key "workspace_root"
