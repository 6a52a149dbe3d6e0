version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # The import rules of docs/architecture.md. Tests may import what they need. Each rule for a folder denies all of
    # this module but what it allows; a name that ends in $ is one package, and any other has those under it too.
    depguard:
      rules:
        plain-data:
          files:
            - "${config-path}/engine/plan/**"
            - "${config-path}/engine/csvfile/**"
            - "${config-path}/engine/soundness/**"
            - "${config-path}/engine/internal/wire/**"
            - "${config-path}/recipes/**"
            - "!$test"
          deny: &ours
            - pkg: github.com/galley/galley/
              desc: .golangci.yml lists what this folder may import
        on-the-plan:
          files:
            - "${config-path}/engine/results/**"
            - "${config-path}/engine/yamlfile/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/plan$
          deny: *ours
        starlib:
          files:
            - "${config-path}/starlib/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/engine/yamlfile$
            - github.com/galley/galley/providers$
            - github.com/galley/galley/providers/dockerfile$
            - github.com/galley/galley/recipes$
            - github.com/galley/galley/starlib
            - github.com/galley/galley/engine/csvfile$
          deny: *ours
        plandiff:
          files:
            - "${config-path}/engine/plandiff/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine$
            - github.com/galley/galley/engine/internal/textfile$
            - github.com/galley/galley/engine/plan$
          deny: *ours
        on-the-wire:
          files:
            - "${config-path}/engine/internal/chat/**"
            - "${config-path}/engine/internal/prices/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/internal/wire$
          deny: *ours
        recipe:
          files:
            - "${config-path}/engine/internal/packages/**"
            - "${config-path}/engine/internal/recipe/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/internal/gitcache$
            - github.com/galley/galley/engine/internal/packages$
            - github.com/galley/galley/engine/yamlfile$
            - github.com/galley/galley/engine/internal/textfile$
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/engine/results$
            - github.com/galley/galley/engine/trust$
            - github.com/galley/galley/recipes$
            - github.com/galley/galley/starlib$
          deny: *ours
        providers:
          files:
            - "${config-path}/providers/*.go"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/providers/internal/buildctx$
            - github.com/galley/galley/providers/internal/settings$
          deny: *ours
        drivers:
          files:
            - "${config-path}/providers/*/**"
            - "!${config-path}/providers/internal/cloudtest/**"
            - "!${config-path}/providers/kubernetes/internal/testcluster/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/providers$
            - github.com/galley/galley/providers/daytona/internal/
            - github.com/galley/galley/providers/docker/daemon$
            - github.com/galley/galley/providers/hostprocess/internal/
            - github.com/galley/galley/providers/dockerfile$
            - github.com/galley/galley/providers/internal/
            - github.com/galley/galley/providers/kubernetes/internal/
            - github.com/galley/galley/providers/modal/internal/
          deny: *ours
        atif:
          files:
            - "${config-path}/engine/atif/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/results$
          deny: *ours
        gateway:
          files:
            - "${config-path}/engine/internal/gateway/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/atif$
            - github.com/galley/galley/engine/internal/gateway/
            - github.com/galley/galley/engine/internal/prices$
            - github.com/galley/galley/engine/internal/wire$
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/engine/results$
          deny: *ours
        formats:
          files:
            - "${config-path}/engine/internal/formats/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/atif$
            - github.com/galley/galley/engine/internal/bounded$
            - github.com/galley/galley/engine/internal/chat$
            - github.com/galley/galley/engine/internal/formats
            - github.com/galley/galley/engine/internal/gateway$
            - github.com/galley/galley/engine/internal/gitcache$
            - github.com/galley/galley/engine/internal/rows$
            - github.com/galley/galley/engine/internal/sandboxio$
            - github.com/galley/galley/engine/internal/shelf$
            - github.com/galley/galley/engine/internal/task$
            - github.com/galley/galley/engine/internal/textfile$
            - github.com/galley/galley/engine/internal/wire$
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/engine/results$
            - github.com/galley/galley/engine/yamlfile$
            - github.com/galley/galley/providers$
            - github.com/galley/galley/providers/dockerfile$
            - github.com/galley/galley/starlib$
          deny: *ours
        agents:
          files:
            - "${config-path}/engine/internal/agents/**"
            - "!${config-path}/engine/internal/agents/internal/agenttest/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/atif$
            - github.com/galley/galley/engine/internal/agents
            - github.com/galley/galley/engine/internal/bounded$
            - github.com/galley/galley/engine/internal/chat$
            - github.com/galley/galley/engine/internal/gateway$
            - github.com/galley/galley/engine/internal/prices$
            - github.com/galley/galley/engine/internal/rows$
            - github.com/galley/galley/engine/internal/sandboxio$
            - github.com/galley/galley/engine/internal/task$
            - github.com/galley/galley/engine/internal/textfile$
            - github.com/galley/galley/engine/internal/wire$
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/engine/results$
            - github.com/galley/galley/providers$
            - github.com/galley/galley/starlib$
          deny: *ours
        helpers:
          files:
            - "${config-path}/engine/internal/**"
            - "!${config-path}/engine/internal/agents/**"
            - "!${config-path}/engine/internal/attempt/**"
            - "!${config-path}/engine/internal/authoring/**"
            - "!${config-path}/engine/internal/catalog/**"
            - "!${config-path}/engine/internal/chat/**"
            - "!${config-path}/engine/internal/formats/**"
            - "!${config-path}/engine/internal/gateway/**"
            - "!${config-path}/engine/internal/packages/**"
            - "!${config-path}/engine/internal/planner/**"
            - "!${config-path}/engine/internal/prices/**"
            - "!${config-path}/engine/internal/recipe/**"
            - "!${config-path}/engine/internal/scheduler/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/internal/bounded$
            - github.com/galley/galley/engine/internal/events$
            - github.com/galley/galley/engine/internal/owner$
            - github.com/galley/galley/engine/internal/pool$
            - github.com/galley/galley/engine/internal/problem$
            - github.com/galley/galley/engine/internal/redact$
            - github.com/galley/galley/engine/internal/rows$
            - github.com/galley/galley/engine/internal/runfolder$
            - github.com/galley/galley/engine/internal/sandboxio$
            - github.com/galley/galley/engine/internal/task$
            - github.com/galley/galley/engine/internal/textfile$
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/engine/results$
            - github.com/galley/galley/providers$
            - github.com/galley/galley/engine/csvfile$
          deny: *ours
        catalog:
          files:
            - "${config-path}/engine/internal/catalog/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/internal/agents
            - github.com/galley/galley/engine/internal/formats
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/providers$
            - github.com/galley/galley/engine/internal/recipe$
            - github.com/galley/galley/starlib$
          deny: *ours
        attempt:
          files:
            - "${config-path}/engine/internal/attempt/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/internal/agents$
            - github.com/galley/galley/engine/internal/bounded$
            - github.com/galley/galley/engine/internal/events$
            - github.com/galley/galley/engine/internal/gateway$
            - github.com/galley/galley/engine/internal/owner$
            - github.com/galley/galley/engine/internal/pool$
            - github.com/galley/galley/engine/internal/problem$
            - github.com/galley/galley/engine/internal/redact$
            - github.com/galley/galley/engine/internal/rows$
            - github.com/galley/galley/engine/internal/runfolder$
            - github.com/galley/galley/engine/internal/sandboxio$
            - github.com/galley/galley/engine/internal/task$
            - github.com/galley/galley/engine/internal/textfile$
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/engine/results$
            - github.com/galley/galley/providers$
          deny: *ours
        planner:
          files:
            - "${config-path}/engine/internal/planner/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/internal/agents$
            - github.com/galley/galley/engine/internal/attempt$
            - github.com/galley/galley/engine/internal/catalog$
            - github.com/galley/galley/engine/internal/events$
            - github.com/galley/galley/engine/internal/formats$
            - github.com/galley/galley/engine/internal/gateway$
            - github.com/galley/galley/engine/internal/owner$
            - github.com/galley/galley/engine/internal/packages$
            - github.com/galley/galley/engine/internal/pool$
            - github.com/galley/galley/engine/internal/problem$
            - github.com/galley/galley/engine/internal/recipe$
            - github.com/galley/galley/engine/internal/textfile$
            - github.com/galley/galley/engine/internal/redact$
            - github.com/galley/galley/engine/internal/runfolder$
            - github.com/galley/galley/engine/internal/shelf$
            - github.com/galley/galley/engine/internal/task$
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/engine/results$
            - github.com/galley/galley/providers$
            - github.com/galley/galley/providers/dockerfile$
          deny: *ours
        scheduler:
          files:
            - "${config-path}/engine/internal/scheduler/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/internal/attempt$
            - github.com/galley/galley/engine/internal/bounded$
            - github.com/galley/galley/engine/internal/events$
            - github.com/galley/galley/engine/internal/gateway$
            - github.com/galley/galley/engine/internal/owner$
            - github.com/galley/galley/engine/internal/planner$
            - github.com/galley/galley/engine/internal/pool$
            - github.com/galley/galley/engine/internal/problem$
            - github.com/galley/galley/engine/internal/redact$
            - github.com/galley/galley/engine/internal/rows$
            - github.com/galley/galley/engine/internal/runfolder$
            - github.com/galley/galley/engine/internal/sandboxio$
            - github.com/galley/galley/engine/internal/task$
            - github.com/galley/galley/engine/internal/textfile$
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/engine/results$
            - github.com/galley/galley/providers$
          deny: *ours
        authoring:
          files:
            - "${config-path}/engine/internal/authoring/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/internal/agents$
            - github.com/galley/galley/engine/internal/agents/nop$
            - github.com/galley/galley/engine/internal/agents/oracle$
            - github.com/galley/galley/engine/internal/planner$
            - github.com/galley/galley/engine/internal/problem$
            - github.com/galley/galley/engine/internal/sandboxio$
            - github.com/galley/galley/engine/internal/task$
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/engine/results$
            - github.com/galley/galley/engine/soundness$
            - github.com/galley/galley/providers$
          deny: *ours
        engine:
          files:
            - "${config-path}/engine/*.go"
            - "${config-path}/engine/recipetest/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine
            - github.com/galley/galley/providers$
            - github.com/galley/galley/recipes$
            - github.com/galley/galley/starlib
          deny: *ours
        envstate:
          files:
            - "${config-path}/envstate/**"
            - "!${config-path}/envstate/testdata/**"
            - "!$test"
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/plan$
            - github.com/galley/galley/engine/yamlfile$
            - github.com/galley/galley/envstate
            - github.com/galley/galley/providers$
            - github.com/galley/galley/providers/docker/daemon$
          deny: *ours
        # Each heavy SDK is imported in one place, so that a program links only those that it uses.
        anthropic:
          files:
            - "$all"
            - "!${config-path}/envstate/worker/**"
            - "!$test"
          deny:
            - {pkg: github.com/anthropics/, desc: only envstate/worker links it}
        docker:
          files:
            - "$all"
            - "!${config-path}/providers/docker/**"
            - "!${config-path}/envstate/internal/docker/**"
            - "!${config-path}/testdata/bench/**"
            - "!${config-path}/providers/internal/cloudtest/**"
            - "!${config-path}/providers/kubernetes/internal/testcluster/**"
            - "!${config-path}/testdata/fakeregistry/**"
            - "!$test"
          deny:
            - {pkg: github.com/docker/docker, desc: only the Docker driver and back end link it}
            - {pkg: github.com/docker/cli, desc: only the Docker driver and back end link it}
        kubernetes:
          files:
            - "$all"
            - "!${config-path}/providers/kubernetes/**"
            - "!$test"
          deny:
            - {pkg: k8s.io/, desc: only providers/kubernetes links it}
        modal:
          files:
            - "$all"
            - "!${config-path}/providers/modal/**"
            - "!$test"
          deny:
            - {pkg: github.com/modal-labs/, desc: only providers/modal links it}
        gvisor:
          files:
            - "$all"
            - "!${config-path}/providers/internal/egress/**"
            - "!$test"
          deny:
            - {pkg: gvisor.dev/, desc: only providers/internal/egress links it}
        grpc:
          files:
            - "$all"
            - "!${config-path}/providers/modal/**"
            - "!${config-path}/providers/docker/daemon/**"
            - "!$test"
          deny:
            - {pkg: google.golang.org/grpc, desc: only Modal's driver and Docker's builds link it}
        buildkit:
          files:
            - "$all"
            - "!${config-path}/providers/dockerfile/**"
            - "!${config-path}/providers/docker/daemon/**"
            - "!$test"
          deny:
            - {pkg: github.com/moby/buildkit, desc: only the reader of Dockerfiles and Docker's builds link it}
        aws:
          files:
            - "$all"
            - "!${config-path}/providers/daytona/**"
            - "!$test"
          deny:
            - {pkg: github.com/aws/, desc: only providers/daytona links it}
        compose:
          files:
            - "$all"
            - "!${config-path}/engine/internal/formats/harbor/internal/compose/**"
            - "!${config-path}/engine/internal/planner/envfile.go"
          deny:
            - {pkg: github.com/compose-spec/, desc: only the readers of Compose and dotenv files link it}
        parquet:
          files:
            - "$all"
            - "!${config-path}/engine/internal/rows/**"
            - "!$test"
          deny:
            - {pkg: github.com/parquet-go/, desc: only engine/internal/rows links it}
        starlark:
          files:
            - "$all"
            - "!${config-path}/starlib/**"
            - "!$test"
          deny:
            - {pkg: go.starlark.net, desc: only starlib links it}
        templates:
          files:
            - "$all"
            - "!$test"
          deny:
            - {pkg: text/template, desc: &methods "it makes the linker keep every exported method, which adds 30 MB"}
            - {pkg: html/template, desc: *methods}
    errcheck:
      exclude-functions:
        - (*text/tabwriter.Writer).Flush
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/galley/galley
