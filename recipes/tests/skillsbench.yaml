version: 1
name: the image follows the data's version
request: {benchmark: skillsbench}
task: {id: citation-check, metadata: {data_version: 1.0-fixed}}
plan:
  task: citation-check
  provider: docker
  image: ailabdocker/ac-skillsbench-v1-0:citation-check
  timeouts:
    setup_s: 600
  network:
    mode: public
  recipes: [skillsbench_docker]
---
name: a task's own image wins
request: {benchmark: skillsbench, env: modal}
task: {id: citation-check, environment: {docker_image: "acme/skills:1"}}
plan_has:
  image: acme/skills:1
