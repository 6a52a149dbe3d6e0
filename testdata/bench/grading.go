package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// grading measures the grading of two SWE-bench tasks' reference patches, both at once.
func (b *bench) grading(ctx context.Context) error {
	floor, err := b.connect(ctx)
	if err != nil {
		return err
	}
	defer floor.Close()
	rows, err := b.modelRows()
	if err != nil {
		return err
	}
	var chosen []row
	var dataset, predictions bytes.Buffer
	for _, r := range rows {
		if _, err := floor.ImageInspect(ctx, fmt.Sprint(r["image"])); err == nil && len(chosen) < 2 {
			chosen = append(chosen, r)
			_ = json.NewEncoder(&dataset).Encode(r) // it came from JSON
			_ = json.NewEncoder(&predictions).Encode(row{"instance_id": r["instance_id"], "model_patch": r["patch"], "model_name_or_path": "gold"})
		}
	}
	if len(chosen) < 2 {
		log.Print("left out: it needs -rows, with two rows whose images the engine holds")
		return nil
	}
	const rowsFile, predictionsFile = "graded.jsonl", "predictions.jsonl"
	if err := errors.Join(
		os.WriteFile(filepath.Join(b.dir, rowsFile), dataset.Bytes(), 0o644),
		os.WriteFile(filepath.Join(b.dir, predictionsFile), predictions.Bytes(), 0o644),
	); err != nil {
		return err
	}

	t := tasks{dir: rowsFile, count: 2, benchmark: "swebench_verified"}
	t.agent.galley = []string{"predictions", "--harness-params", "path: " + predictionsFile}
	jobs := []job{b.runGalley(ctx, t, "docker", 2), floor.tests(ctx, chosen)}
	if b.peers != "" {
		jobs = append(jobs, b.runSwebench(ctx, t, predictionsFile))
	}
	costs, err := medians(b.rounds, jobs...)
	if err != nil {
		return err
	}
	b.table.within("grading two SWE-bench tasks", costs[0].seconds(""), costs[1].seconds(jobs[1].name), 1.1)
	if b.peers != "" {
		b.table.note("the same", costs[0].seconds(""), costs[2].seconds(jobs[2].name))
	}
	return nil
}

// tests times the rows' own scripts alone, side by side, in containers that are running and patched already.
func (f *floor) tests(ctx context.Context, rows []row) job {
	return job{"the tests alone", func() (_ cost, err error) {
		ctx := context.WithoutCancel(ctx) // so that no container is left
		var ids []string
		for _, r := range rows {
			id, startErr := f.start(ctx, fmt.Sprint(r["image"]), noLimits)
			defer func() { err = errors.Join(err, f.remove(ctx, id)) }()
			if startErr != nil {
				return cost{}, startErr
			}
			if err := f.copyIn(ctx, id, map[string]string{"eval.sh": fmt.Sprint(r["eval_script"]), "patch": fmt.Sprint(r["patch"])}); err != nil {
				return cost{}, err
			}
			if err := f.exec(ctx, id, "", "cd /testbed && git apply /patch"); err != nil {
				return cost{}, err
			}
			ids = append(ids, id)
		}
		started := time.Now()
		var group errgroup.Group
		for _, id := range ids {
			// The script's own status is that of its last line, which only tidies up.
			group.Go(func() error { return f.exec(ctx, id, "", "bash /eval.sh 2>&1 | grep -c 'End Test Output'") })
		}
		err = group.Wait()
		return cost{wall: time.Since(started)}, err
	}}
}

func (b *bench) runSwebench(ctx context.Context, t tasks, predictions string) job {
	return job{"swebench", func() (cost, error) {
		id := fmt.Sprint("bench", time.Now().UnixNano())
		c, err := b.run(ctx, b.peer("swebench", "python"), "-m", "swebench.harness.run_evaluation",
			"--dataset_name", t.dir, "--predictions_path", predictions, "--max_workers", "2", "--run_id", id)
		if err != nil {
			return c, err
		}
		return c, t.allPassed(countFiles(b.dir+"/logs/*/"+id+"/*/*/report.json", `"resolved": true`))
	}}
}
