version: 1
name: a container gets a small image
request: {benchmark: demo, env: docker}
task: {id: hello}
plan:
  task: hello
  provider: docker
  image: alpine:3.22
  timeouts:
    setup_s: 600
  network:
    mode: public
  recipes: [demo]
---
name: the host gets none
request: {benchmark: demo}
task: {id: hello}
plan_has:
  provider: host_process
  recipes: []
