package main

import (
	"bytes"
	"cmp"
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
	jobs := []job{b.runGalley(ctx, t, "docker", 2), floor.tests(ctx, chosen, false), floor.tests(ctx, chosen, true)}
	if b.peers != "" {
		jobs = append(jobs, b.runSwebench(ctx, t, predictionsFile))
	}
	costs, err := medians(b.rounds, jobs...)
	if err != nil {
		return err
	}
	b.table.within("grading two SWE-bench tasks", costs[0].seconds(""), costs[1].seconds(jobs[1].name), 1.1)
	beside := []figure{costs[2].seconds(jobs[2].name)}
	if b.peers != "" {
		beside = append(beside, costs[3].seconds(jobs[3].name))
	}
	b.table.note("the same", costs[0].seconds(""), beside...)
	return nil
}

// tests runs the rows' own scripts side by side. Their time is that of the scripts alone, in containers that are running
// and patched already, or else the whole of it: from making the containers to removing them.
func (f *floor) tests(ctx context.Context, rows []row, whole bool) job {
	name := map[bool]string{true: "the floor", false: "the tests alone"}[whole]
	return job{name, func() (cost, error) {
		ctx := context.WithoutCancel(ctx) // so that no container is left
		ids := make([]string, len(rows))
		each := func(do func(i int) error) (time.Duration, error) {
			started := time.Now()
			var group errgroup.Group
			for i := range rows {
				group.Go(func() error { return do(i) })
			}
			err := group.Wait()
			return time.Since(started), err
		}
		before, startErr := each(func(i int) (err error) {
			if ids[i], err = f.start(ctx, fmt.Sprint(rows[i]["image"]), noLimits); err != nil {
				return err
			}
			files := map[string]string{"eval.sh": fmt.Sprint(rows[i]["eval_script"]), "patch": fmt.Sprint(rows[i]["patch"])}
			return cmp.Or(f.copyIn(ctx, ids[i], files), f.exec(ctx, ids[i], "", "cd /testbed && git apply /patch"))
		})
		// The script's own status is that of its last line, which only tidies up.
		took, testErr := each(func(i int) error { return f.exec(ctx, ids[i], "", "bash /eval.sh 2>&1 | grep -c 'End Test Output'") })
		after, removeErr := each(func(i int) error { return f.remove(ctx, ids[i]) })
		if whole {
			took += before + after
		}
		return cost{wall: took}, cmp.Or(startErr, testErr, removeErr)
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
