version: 1
request: {benchmark: pinchbench, harness: bash_agent, env: modal}
task: {id: task_00_sanity}
plan:
  task: task_00_sanity
  provider: modal
  image: ailabdocker/ac-openclaw:pinchbench-v1
  workdir: /workspace
  workspace:
    root: /workspace
  timeouts:
    setup_s: 600
  network:
    mode: public
  recipes: [pinchbench_modal]
