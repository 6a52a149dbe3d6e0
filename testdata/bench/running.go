package main

import (
	"context"
	"fmt"
)

// docker measures the time of 20 tasks.
func (b *bench) docker(ctx context.Context) error {
	floor, t, err := b.dockerTasks(ctx, 20)
	if err != nil {
		return err
	}
	defer floor.Close()
	var galley figure
	for _, concurrency := range []int{1, 8} {
		costs, err := medians(b.rounds, b.runGalley(ctx, t, "docker", concurrency), floor.run(ctx, t.count, concurrency))
		if err != nil {
			return err
		}
		galley = costs[0].seconds("")
		b.table.within(fmt.Sprintf("20 tasks on Docker, %d at once", concurrency), galley, costs[1].seconds("the floor"), 1)
	}
	if b.peers == "" {
		return nil
	}
	jobs := []job{b.runHarbor(ctx, t, 8, true), b.runHarbor(ctx, t, 8, false), b.runAgentCompass(ctx, t, 8)}
	costs, err := medians(1, jobs...)
	if err != nil {
		return err
	}
	b.table.beats("the same, 8 at once", galley, 5, costs[0].seconds(jobs[0].name))
	b.table.note("the same, 8 at once", galley, costs[1].seconds(jobs[1].name), costs[2].seconds(jobs[2].name))
	return nil
}

// overhead measures each runner's own CPU and memory, over enough tasks that its start-up counts for little.
func (b *bench) overhead(ctx context.Context) error {
	floor, t, err := b.dockerTasks(ctx, 100)
	if err != nil {
		return err
	}
	defer floor.Close()
	jobs := []job{b.runGalley(ctx, t, "docker", 8)}
	if b.peers != "" {
		jobs = append(jobs, b.runHarbor(ctx, t, 8, true), b.runAgentCompass(ctx, t, 8))
	}
	costs, err := medians(1, jobs...)
	if err != nil {
		return err
	}
	var cpu, memory []figure
	for i, c := range costs {
		name := []string{"", "Harbor", "AgentCompass"}[i]
		cpu = append(cpu, figure{name, c.cpu.Seconds() * 1000 / float64(t.count), "ms"})
		memory = append(memory, c.memory(name))
	}
	b.table.beats("the runner's CPU a task, 100 tasks on Docker", cpu[0], 30, cpu[1:]...)
	b.table.under("peak memory, 100 tasks on Docker", memory[0], 80, memory[1:]...)
	return nil
}

func (b *bench) dockerTasks(ctx context.Context, count int) (*floor, tasks, error) {
	floor, err := b.connect(ctx)
	if err != nil {
		return nil, tasks{}, err
	}
	t, err := b.writeTasks(count, floor.image)
	return floor, t, err
}

// scale measures whether a task costs more in a large run.
func (b *bench) scale(ctx context.Context) error {
	var jobs []job
	counts := []int{1000, 10_000}
	for _, count := range counts {
		t, err := b.writeTasks(count, "")
		if err != nil {
			return err
		}
		jobs = append(jobs, b.runGalley(ctx, t, "host_process", 8))
	}
	costs, err := medians(1, jobs...)
	if err != nil {
		return err
	}
	each := func(i int, of string) figure {
		return figure{of, costs[i].wall.Seconds() * 1000 / float64(counts[i]), "ms"}
	}
	b.table.within("time a task, 10,000 tasks on `host_process`", each(1, ""), each(0, "1,000 tasks"), 1.2)
	b.table.under("peak memory, the same", costs[1].memory(""), 250, costs[0].memory("1,000 tasks"))
	return nil
}
