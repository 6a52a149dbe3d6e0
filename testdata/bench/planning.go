package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/galley/galley/engine"
)

// planningTime is how long a planner repeats its work for one figure.
const planningTime = 2 * time.Second

// planning measures the command, from start to exit, and then the planners within a process.
func (b *bench) planning(ctx context.Context) error {
	whole, short, err := b.writeRows()
	if err != nil {
		return err
	}
	jobs := []job{{"galley plan", func() (cost, error) {
		c, err := b.run(ctx, b.galley, "plan", "swebench_verified", "mini_swe_agent", "--path", whole, "--format", "json")
		if lines := bytes.Count(c.output, []byte("\n")); err == nil && lines != rowCount {
			err = fmt.Errorf("%d plans for %d rows", lines, rowCount)
		}
		return c, err
	}}}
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
