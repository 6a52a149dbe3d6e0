package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// describe fills in what the run folder will say of the run. Tasks that an earlier run had keep their folders.
func (s *Planner) describe(r *Ready, all *planning) (err error) {
	o, run := s.opts, &r.Run
	run.Version, run.ID, run.Created, run.Request = results.Version, o.RunID, time.Now().UTC().Truncate(time.Second), s.request
	run.Revision, run.TimeoutMultiplier, run.K = all.revision, o.TimeoutMultiplier, o.K
	run.Recipes, run.Settings.RecipeDirs = all.packages, publicRefs(run.Settings.RecipeDirs)

	tasks := map[string]*results.Task{}
	if e := cmp.Or(s.earlier, s.peer); e != nil { // a new run has its peer's excluded tasks, which count towards --limit
		for _, task := range slices.Concat(e.Run.Tasks, e.Run.Excluded) {
			tasks[task.ID] = &task
		}
		if e == s.earlier {
			run.Endpoint, run.Inputs = e.Run.Endpoint, e.Run.Inputs // until the agent is open
		}
		if r.storedPlans, err = e.Plans(); err != nil {
			return err
		}
		if r.storedMetadata, err = e.Metadata(); err != nil {
			return err
		}
		maps.DeleteFunc(r.storedMetadata, func(id string, _ plan.Params) bool { return r.entries[id] != nil })
	}
	run.Inputs.Shared = s.withRequestsInputs(run.Inputs.Shared)
	for _, t := range r.Tasks {
		if was := tasks[t.ID]; was != nil {
			t.Folder = was.Folder
		}
		tasks[t.ID] = &t.Task
		if s.gradesOnly() {
			run.Settings.Regrade = append(run.Settings.Regrade, t.ID)
		}
	}

	var ordered []*results.Task
	for _, entry := range all.choice.all {
		if task := tasks[entry.ID]; task != nil {
			ordered = append(ordered, task)
		}
	}
	runfolder.NameFolders(ordered)
	run.Tasks = []results.Task{}
	for _, task := range ordered {
		if all.choice.excluded[task.ID] {
			run.Excluded = append(run.Excluded, *task)
		} else {
			run.Tasks = append(run.Tasks, *task)
		}
	}
	if o.Shard.Count > 0 {
		run.Shard = describeShard(o.Shard, all.choice.all, tasks)
	}
	return nil
}

// withRequestsInputs adds what the user has given every task, so that resumes, merges and comparisons hold runs to it.
func (s *Planner) withRequestsInputs(shared map[string]string) map[string]string {
	all, m := map[string]string{}, s.request.Multipliers
	maps.Copy(all, shared)
	if text := s.request.ExtraInstruction; text != "" && !s.gradesOnly() { // a regrade's is that of the turns
		all["the extra instruction"] = agents.Digest([]byte(text))
	}
	for phase, factor := range map[string]float64{"setup": m.Setup, "agent": m.Agent, "verifier": m.Verifier} {
		name := phase + " timeout multiplier"
		if delete(all, name); factor != 0 && factor != s.opts.TimeoutMultiplier {
			all[name] = fmt.Sprint(factor)
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

// describeShard hashes only other shards' tasks, as ours have been. It gives no digest for one that cannot be read, which
// is for its own shard to report.
func describeShard(shard Shard, entries []*formats.Entry, ours map[string]*results.Task) *results.Shard {
	described := &results.Shard{Index: shard.Index, Count: shard.Count, Digests: map[string]string{}}
	for _, entry := range entries {
		described.AllTasks = append(described.AllTasks, entry.ID)
		if task := ours[entry.ID]; task != nil {
			described.Digests[entry.ID] = task.Digest
		} else if entry.Err != nil {
			continue
		} else if digest, err := entry.Task.Digest(); err == nil {
			described.Digests[entry.ID] = digest
		}
	}
	return described
}
