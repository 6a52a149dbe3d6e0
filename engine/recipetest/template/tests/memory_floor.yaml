# Each case gives a request, a task, and one of: plan (all of it), plan_has (the keys that matter) or error.
# `galley recipe test --update` rewrites the expectations.
version: 1
name: a task that asks for nothing gets the floor
request: {benchmark: swebench_verified, env: docker}
task: {id: astropy__astropy-12907}
plan_has:
  resources:
    memory_mb: 4096
---
name: the user's value wins
request:
  benchmark: swebench_verified
  env: docker
  env_params: {resources: {memory_mb: 1024}}
task: {id: astropy__astropy-12907}
plan_has:
  resources:
    memory_mb: 1024
