package engine

import (
	"slices"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/internal/benchmark/gdpval"
	"github.com/galley/galley/engine/internal/benchmark/harbor"
	"github.com/galley/galley/engine/internal/benchmark/pinchbench"
	"github.com/galley/galley/engine/internal/benchmark/swebench"
	"github.com/galley/galley/engine/internal/harness"
	"github.com/galley/galley/engine/internal/harness/bashagent"
	"github.com/galley/galley/engine/internal/harness/command"
	"github.com/galley/galley/engine/internal/harness/miniswe"
	"github.com/galley/galley/engine/internal/harness/nop"
	"github.com/galley/galley/engine/internal/harness/oracle"
	"github.com/galley/galley/engine/internal/harness/predictions"
	"github.com/galley/galley/engine/internal/harness/terminus"
	"github.com/galley/galley/engine/plan"
)

func benchmarks() []benchmark.Benchmark {
	return []benchmark.Benchmark{
		harbor.Demo,
		harbor.Harbor,
		harbor.TerminalBench2,
		swebench.Verified,
		swebench.Multilingual,
		swebench.Pro,
		harbor.SkillsBench,
		pinchbench.Benchmark,
		gdpval.Benchmark,
	}
}

func harnesses() []harness.Harness {
	return []harness.Harness{
		oracle.Harness,
		nop.Harness,
		predictions.Harness,

		bashagent.Harness,
		miniswe.Harness,
		terminus.Harness,
		command.ClaudeCode,
		command.Codex,
		command.OpenClaw,
		command.Harness,
	}
}

func findBenchmark(id string) (benchmark.Benchmark, error) {
	var known []string
	for _, b := range benchmarks() {
		if b.ID == id || slices.Contains(b.Aliases, id) {
			return b, nil
		}
		known = append(known, b.ID)
	}
	return benchmark.Benchmark{}, plan.Unknown("benchmark", id, known)
}

func findHarness(id string) (harness.Harness, error) {
	var known []string
	for _, h := range harnesses() {
		if h.ID == id {
			return h, nil
		}
		known = append(known, h.ID)
	}
	return harness.Harness{}, plan.Unknown("harness", id, known)
}
