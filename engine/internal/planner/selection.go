package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// load returns the benchmark's tasks, or the inline ones.
func (s *Planner) load(ctx context.Context) (formats.Set, error) {
	if s.opts.InlineTasks != nil {
		var set formats.Set
		for _, task := range s.opts.InlineTasks {
			metadata, err := plan.Normalize(task.Metadata)
			task.Metadata, _ = metadata.(map[string]any)
			set.Entries = append(set.Entries, formats.Entry{ID: task.ID, Facts: &task, Err: err, Fresh: true})
		}
		return set, nil
	}
	revision := ""
	if e := cmp.Or(s.earlier, s.peer); e != nil {
		revision = e.Run.Revision
	}
	return s.benchmark.Load(ctx, formats.Request{
		Path: s.opts.Path, Params: s.opts.BenchmarkParams, CacheDir: s.opts.CacheDir, Progress: s.events.Note, Gateway: s.gateway,
		Actor: s.harness.Actor, Rows: s.opts.InlineRows, EarlierRevision: revision, HostVariable: s.allowedVariable,
		Stowage: s.stowage(),
	})
}

// choice is which tasks a run has.
type choice struct {
	// all are every shard's, in order, with those that were excluded after the run began. One that the benchmark no longer
	// has is an entry with an error.
	all []*formats.Entry
	// ours are those to plan.
	ours []*formats.Entry
	// excluded and rerun are sets of ids.
	excluded, rerun map[string]bool
}

func (s *Planner) choose(entries []formats.Entry) (choice, error) {
	ids, dirs := make([]string, len(entries)), taskDirs{}
	for i, entry := range entries {
		ids[i], dirs[entry.ID] = entry.ID, entry.Dir
	}
	var refused problem.List
	var c choice
	if e := cmp.Or(s.earlier, s.peer); e != nil {
		c = s.chooseAgain(e, entries, ids, dirs, &refused)
	} else {
		wanted, unwanted := dirs.matching(ids, s.opts.Tasks, "--task", &refused), dirs.matching(ids, s.opts.Exclude, "--exclude", &refused)
		c.all = s.pick(entries, wanted, unwanted, &refused)
		c.ours = s.opts.Shard.share(c.all)
	}
	if len(c.all) == 0 && len(refused.Problems) == 0 {
		refused.Add("", fmt.Errorf("no task is selected, of the %d that were found", len(entries)))
	}
	return c, refused.Err()
}

// pick returns the entries that the user asked for, in the benchmark's order.
func (s *Planner) pick(entries []formats.Entry, wanted, unwanted map[string]bool, refused *problem.List) []*formats.Entry {
	if len(refused.Problems) > 0 {
		for _, entry := range entries { // a task that was not found may be one whose id could not be read
			refused.Add(entry.ID, entry.Err)
		}
	}
	var picked []*formats.Entry
	seen := map[string]bool{}
	for i := range entries {
		entry := &entries[i]
		if len(s.opts.Tasks) > 0 && !wanted[entry.ID] || unwanted[entry.ID] || s.opts.Limit > 0 && len(picked) == s.opts.Limit {
			continue
		}
		if seen[entry.ID] {
			refused.Add(entry.ID, cmp.Or(entry.Err, errors.New("two tasks have the same id")))
		}
		picked, seen[entry.ID] = append(picked, entry), true
	}
	return picked
}

// chooseAgain keeps an earlier run's tasks, in their order, and adds those that the options now choose. A task leaves a
// run only if the user excludes it.
func (s *Planner) chooseAgain(e *earlier, entries []formats.Entry, ids []string, dirs taskDirs, refused *problem.List) choice {
	given, known := e.given, e.taskIDs()
	either := slices.Concat(known, ids)
	named, unwanted := dirs.matching(either, given.Tasks, "--task", refused), dirs.matching(either, given.Exclude, "--exclude", refused)
	c := choice{excluded: map[string]bool{}, rerun: dirs.matching(known, s.opts.Rerun, "--rerun", refused)}

	byID := map[string]*formats.Entry{}
	for i := range entries {
		byID[entries[i].ID] = &entries[i]
	}
	gone := errors.New("the run has this task, and the benchmark no longer does: put it back, or leave it out with --exclude")
	isKnown := map[string]bool{}
	for _, id := range known {
		c.all, isKnown[id] = append(c.all, cmp.Or(byID[id], &formats.Entry{ID: id, Err: gone})), true
	}
	for _, task := range e.Run.Excluded {
		c.excluded[task.ID] = !named[task.ID] || s.gradesOnly()
	}

	if !s.gradesOnly() {
		// What the run remembers may no longer match a task, which is no error.
		wanted, notAdded := dirs.matching(ids, s.opts.Tasks, "", &problem.List{}), dirs.matching(ids, s.opts.Exclude, "", &problem.List{})
		maps.DeleteFunc(notAdded, func(id string, _ bool) bool { return isKnown[id] }) // it still counts towards --limit
		for _, entry := range s.pick(entries, wanted, notAdded, refused) {
			if !isKnown[entry.ID] {
				c.all = append(c.all, entry)
			}
		}
	}
	for _, entry := range s.opts.Shard.share(c.all) {
		id := entry.ID
		switch {
		case c.excluded[id]:
		case s.opts.Regrade != "": // the flags say what is graded again, and the rest keep their results
			if !unwanted[id] && (named[id] || len(given.Tasks) == 0) {
				c.ours = append(c.ours, entry)
			}
		case unwanted[id]:
			c.excluded[id] = true
		case !s.gradesOnly() || e.regrades[id]:
			c.ours = append(c.ours, entry)
		}
	}
	if len(c.ours) == 0 && len(unwanted) > 0 {
		refused.Add("", errors.New("--exclude leaves the run no task"))
	}
	return c
}

// taskDirs has each task's folder, if it has one, by id.
type taskDirs map[string]string

// matching returns the ids that patterns name. A pattern that is itself an id names that task alone, and only one that
// matches no id is tried on the folders.
func (dirs taskDirs) matching(ids, patterns []string, flag string, refused *problem.List) map[string]bool {
	all := make(map[string]bool, len(ids))
	for _, id := range ids {
		all[id] = true
	}
	matched := map[string]bool{}
	for _, pattern := range patterns {
		if all[pattern] {
			matched[pattern] = true
			continue
		}
		found := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !results.GlobMatches(pattern, id) })
		if len(found) == 0 {
			found = dirs.inFolder(ids, pattern)
		}
		if len(found) == 0 {
			refused.Add("", fmt.Errorf("%s: %w", flag, plan.Unknown("task", pattern, ids)))
		}
		for _, id := range found {
			matched[id] = true
		}
	}
	return matched
}

// inFolder returns the ids whose folder has a name or a path that the pattern matches.
func (dirs taskDirs) inFolder(ids []string, pattern string) []string {
	name := strings.TrimSuffix(pattern, "/") // as a shell completes it
	asPath, _ := filepath.Abs(pattern)
	here, _ := filepath.Abs(".")
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		dir := dirs[id]
		fromHere, _ := filepath.Rel(here, dir) // the current folder's name is no glob
		if filepath.IsAbs(pattern) {
			fromHere = dir
		}
		byPath, _ := filepath.Match(filepath.Clean(pattern), fromHere)
		return dir == "" || name == "" || dir != asPath && !byPath && filepath.Base(dir) != name && !results.GlobMatches(name, filepath.Base(dir))
	})
}

// share deals the entries out in turn, so that each shard gets a like mix of a benchmark that is sorted by topic.
func (shard Shard) share(entries []*formats.Entry) []*formats.Entry {
	if shard.Count == 0 {
		return entries
	}
	var ours []*formats.Entry
	for i, entry := range entries {
		if i%shard.Count == shard.Index-1 {
			ours = append(ours, entry)
		}
	}
	return ours
}
