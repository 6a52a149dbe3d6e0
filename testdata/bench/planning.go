package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/galley/galley/engine"
)

// planningTime is how long a planner repeats its work for one figure.
const planningTime = 2 * time.Second

// planning measures the command, from start to exit, and then the planners within a process.
func (b *bench) planning(ctx context.Context) error {
	if err := b.planningMany(ctx); err != nil { // first, while this process is small
		return err
	}
	whole, err := b.writeRows("data/swe_bench_verified/test.jsonl", rowCount) // where AgentCompass looks
	if err != nil {
		return err
	}
	short, err := b.writeRows("short.jsonl", rowCount, planningFields...)
	if err != nil {
		return err
	}
	jobs := []job{b.planJob(ctx, whole, rowCount)}
	if b.peers != "" {
		jobs = append(jobs, job{"AgentCompass", func() (cost, error) { return b.driveAgentCompass(ctx, "plan", "0") }})
	}
	costs, err := medians(b.rounds, jobs...)
	if err != nil {
		return err
	}
	var times, rates []figure
	if b.peers != "" {
		rate, err := b.rate("AgentCompass", func() (float64, error) { return b.planWithAgentCompass(ctx) })
		if err != nil {
			return err
		}
		times, rates = []figure{costs[1].milliseconds("AgentCompass")}, []figure{{"AgentCompass", rate, "plans/s"}}
	}
	b.table.beats("planning 500 tasks, the whole process", costs[0].milliseconds(""), 25, times...)

	for _, with := range []struct {
		work   string
		dirs   []string
		target float64
	}{{"planning in process, built-in recipes", nil, 25}, {"the same, with an outside package", []string{b.recipes}, 7}} {
		opts := engine.Options{Benchmark: "swebench_verified", Harness: "mini_swe_agent", Path: short, RecipeDirs: with.dirs}
		rate, err := b.rate(with.work, func() (float64, error) { return planWithGalley(ctx, opts) })
		if err != nil {
			return err
		}
		b.table.beats(with.work, figure{"", rate, "plans/s"}, with.target, rates...)
	}
	return nil
}

// planningMany measures the peak memory of planning a large file, and its first row alone.
func (b *bench) planningMany(ctx context.Context) error {
	file, err := b.writeRows("many.jsonl", manyRows)
	if err != nil {
		return err
	}
	// The small one comes first, since this process grows by the other's output.
	costs, err := medians(1, b.planJob(ctx, file, 1, "--limit", "1"), b.planJob(ctx, file, manyRows))
	if err != nil {
		return err
	}
	b.table.under("peak memory, planning 20,000 whole rows", costs[1].memory(""), 250)
	b.table.note("the same, with --limit 1", costs[0].memory(""))
	return os.Remove(file)
}

func (b *bench) planJob(ctx context.Context, file string, plans int, flags ...string) job {
	return job{fmt.Sprint("galley plan of ", plans), func() (cost, error) {
		argv := []string{b.galley, "plan", "swebench_verified", "mini_swe_agent", "--path", file, "--format", "json"}
		c, err := b.run(ctx, append(argv, flags...)...)
		if lines := bytes.Count(c.output, []byte("\n")); err == nil && lines != plans {
			err = fmt.Errorf("%d plans, want %d", lines, plans)
		}
		return c, err
	}}
}

// rate returns the median of a planner's plans a second.
func (b *bench) rate(name string, measure func() (float64, error)) (float64, error) {
	var rates []float64
	for range b.rounds {
		rate, err := measure()
		if err != nil {
			return 0, fmt.Errorf("%s: %w", name, err)
		}
		log.Printf("%s: %.0f plans/s", name, rate)
		rates = append(rates, rate)
	}
	return median(rates, func(rate float64) float64 { return rate }), nil
}

func planWithGalley(ctx context.Context, opts engine.Options) (float64, error) {
	count, started := 0, time.Now()
	for time.Since(started) < planningTime {
		plans, err := engine.Plan(ctx, opts)
		if err != nil {
			return 0, err
		}
		count += len(plans.Tasks)
	}
	return float64(count) / time.Since(started).Seconds(), nil
}

func (b *bench) planWithAgentCompass(ctx context.Context) (float64, error) {
	c, err := b.driveAgentCompass(ctx, "plan", fmt.Sprint(planningTime.Seconds()))
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(string(bytes.TrimSpace(c.output)), 64)
}
