package engine

import (
	"fmt"
	"slices"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/internal/harness"
	"github.com/galley/galley/engine/results"
)

// A request holds only the names of files, so a run records what was in them.

// inputs returns what the open agent has read.
func (r *runner) inputs() results.Inputs {
	if reader, ok := r.agent.(harness.Reader); ok {
		return results.Inputs(reader.Inputs())
	}
	return results.Inputs{}
}

// digests hashes only other shards' tasks, as ours have been. It leaves out one that cannot be read, which is for its
// own shard to report.
func (r *runner) digests(entries []*benchmark.Entry) map[string]string {
	all := map[string]string{}
	for _, t := range r.tasks {
		all[t.ID] = t.stored.Digest
	}
	for _, entry := range entries {
		if _, ours := all[entry.ID]; ours || entry.Err != nil {
			continue
		}
		if digest, err := entry.Task.Digest(); err == nil {
			all[entry.ID] = digest
		}
	}
	return all
}

// adoptInputs makes a resumed run one of the inputs as they are now. It refuses a change to anything that was judged,
// and starts again each other attempt whose prediction has changed.
func (r *runner) adoptInputs() error {
	was, now := r.folder.Run, r.folder.Run
	now.Inputs = r.inputs()
	var refused problems
	for _, difference := range results.Differences(was, now) {
		refused.add("", fmt.Errorf("cannot resume %s, as an input has changed: %s", r.RunID, difference))
	}
	changed := slices.DeleteFunc(slices.Clone(r.tasks), func(t *readyTask) bool {
		return was.Inputs.Predictions[t.stored.ID] == now.Inputs.Predictions[t.stored.ID]
	})
	for _, t := range changed {
		for number := 1; number <= r.K && was.Inputs.Predictions[t.stored.ID] != ""; number++ {
			if earlier, _ := r.folder.Attempt(t.stored, number); earlier.Score != nil {
				refused.add(t.ID, fmt.Errorf("cannot resume %s, as a prediction that it has judged has changed: "+
					"put it back, or start a new run", r.RunID))
			}
		}
	}
	if err := refused.err(); err != nil {
		return err
	}
	// Before run.json is saved, so that it never vouches for a result of another patch.
	for _, t := range changed {
		for number := 1; number <= r.K; number++ {
			if err := r.folder.Files(t.stored, number).Begin(t.record()); err != nil {
				return err
			}
		}
	}
	r.folder.Run = now
	return nil
}
