package main

import (
	"context"
	_ "embed" // for the driver
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// Each runner runs a folder of tasks, and fails unless all pass.

//go:embed drive_agentcompass.py
var agentCompassDriver string

// peer is the path of a program in a peer's Python environment.
func (b *bench) peer(name, program string) string {
	return filepath.Join(b.peers, name, "bin", program)
}

func (b *bench) runGalley(ctx context.Context, t tasks, provider string, concurrency int) job {
	return job{fmt.Sprintf("galley, %d tasks, %d at once", t.count, concurrency), func() (cost, error) {
		results, err := os.MkdirTemp(b.dir, "results-")
		if err != nil {
			return cost{}, err
		}
		c, err := b.run(ctx, slices.Concat([]string{b.galley, "run", t.benchmark}, t.agent.galley, []string{
			"--path", t.dir, "--env", provider, "--task-concurrency", strconv.Itoa(concurrency), "--results-dir", results, "--format", "json",
		})...)
		if err != nil {
			return c, err
		}
		var summary struct{ Passed int }
		if err := json.Unmarshal(c.output, &summary); err != nil {
			return c, err
		}
		c.output = nil
		return c, t.allPassed(summary.Passed)
	}}
}

// runHarbor at its best spares each container the wait for a SIGTERM that its main process ignores.
func (b *bench) runHarbor(ctx context.Context, t tasks, concurrency int, atItsBest bool) job {
	name := map[bool]string{true: "Harbor at its best", false: "Harbor as shipped"}[atItsBest]
	return job{name, func() (cost, error) {
		results, err := os.MkdirTemp(b.dir, "jobs-")
		if err != nil {
			return cost{}, err
		}
		argv := slices.Concat([]string{"env"}, t.agent.harborEnv, []string{
			b.peer("harbor", "harbor"), "run", "--path", t.dir, "--agent", t.agent.harbor, "--quiet",
			"--n-concurrent", strconv.Itoa(concurrency), "--jobs-dir", results,
		})
		if atItsBest {
			overlay := filepath.Join(b.dir, "sigkill.yaml")
			if err := os.WriteFile(overlay, []byte("services: {main: {stop_signal: SIGKILL}}\n"), 0o644); err != nil {
				return cost{}, err
			}
			argv = append(argv, "--extra-docker-compose", overlay)
		}
		c, err := b.run(ctx, argv...)
		if err != nil {
			return c, err
		}
		return c, t.allPassed(countFiles(results+"/*/*/verifier/reward.txt", `^1\s*$`))
	}}
}

// runAgentCompass passes the tasks off as a clone of Terminal-Bench 2, as it takes no other folder of them.
func (b *bench) runAgentCompass(ctx context.Context, t tasks, concurrency int) job {
	return job{"AgentCompass", func() (cost, error) {
		dir, err := os.MkdirTemp(b.dir, "agentcompass-")
		if err != nil {
			return cost{}, err
		}
		if err := os.CopyFS(dir+"/data/terminalbench2/terminal-bench-2", os.DirFS(t.dir)); err != nil {
			return cost{}, err
		}
		c, err := b.driveAgentCompass(ctx, "run", "terminal_bench_2", "oracle", "none", "--env", "docker", "--progress", "none",
			"--task-concurrency", strconv.Itoa(concurrency), "--data-dir", dir+"/data", "--results-dir", dir+"/results")
		if err != nil {
			return c, err
		}
		return c, t.allPassed(countFiles(dir+"/results/*/*/details/*/*/attempt-1/result.json", `"correct": true`))
	}}
}

func (b *bench) driveAgentCompass(ctx context.Context, args ...string) (cost, error) {
	return b.run(ctx, append([]string{b.peer("agentcompass", "python"), "-c", agentCompassDriver}, args...)...)
}

// countFiles counts the files that match a glob and hold a pattern.
func countFiles(glob, pattern string) (count int) {
	files, _ := filepath.Glob(glob) // a fault here or below leaves the count short
	holds := regexp.MustCompile(pattern)
	for _, file := range files {
		if content, _ := os.ReadFile(file); holds.Match(content) {
			count++
		}
	}
	return count
}
