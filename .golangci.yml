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
    # The import rules of docs/architecture.md. Tests may import what they need.
    depguard:
      rules:
        plain-data:
          files: ["**/engine/plan/**", "**/engine/internal/model/**", "**/recipes/recipes.go", "!$test"]
          deny:
            - pkg: github.com/galley/galley
              desc: this package imports nothing of ours
        below-the-engine:
          files: ["**/starlib/**", "**/providers/**", "**/engine/results/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/galley/galley/engine/plan
            - github.com/galley/galley/engine/results
          deny:
            - pkg: github.com/galley/galley/engine
              desc: of the engine, only engine/plan may be imported here
        benchmarks:
          files: ["**/engine/internal/benchmark/**", "!$test"]
          deny:
            - pkg: github.com/galley/galley/engine/internal/harness
              desc: the engine carries data between benchmarks and harnesses
        harnesses:
          files: ["**/engine/internal/harness/**", "!$test"]
          deny:
            - pkg: github.com/galley/galley/engine/internal/benchmark
              desc: the engine carries data between benchmarks and harnesses
        no-drivers:
          files: ["**/engine/**", "!$test"]
          deny:
            - pkg: github.com/galley/galley/providers/
              desc: callers pass drivers in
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
