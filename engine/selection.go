package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/plan"
)

// load returns the benchmark's tasks, or the inline ones.
func (s *session) load(ctx context.Context) (benchmark.Set, error) {
	if s.InlineTasks != nil {
		var set benchmark.Set
		for _, task := range s.InlineTasks {
			metadata, err := plan.Normalize(task.Metadata)
			task.Metadata, _ = metadata.(map[string]any)
			set.Entries = append(set.Entries, benchmark.Entry{ID: task.ID, Facts: task, Err: err, Fresh: true})
		}
		return set, nil
	}
	return s.benchmark.Load(ctx, benchmark.Request{
		Path: s.Path, Params: s.BenchmarkParams, CacheDir: s.CacheDir, Progress: s.events.note,
	})
}

// choose returns the entries that the user asked for, in the benchmark's order, before they are split into shards.
func (s *session) choose(entries []benchmark.Entry) ([]*benchmark.Entry, error) {
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = entry.ID
	}
	var refused problems
	wanted, unwanted := matching(ids, s.Tasks, "--task", &refused), matching(ids, s.Exclude, "--exclude", &refused)
	if len(refused.list) > 0 {
		for _, entry := range entries { // the missing task may be one whose id could not be read
			refused.add(entry.ID, entry.Err)
		}
	}

	var chosen []*benchmark.Entry
	seen := map[string]bool{}
	for i := range entries {
		entry := &entries[i]
		if len(s.Tasks) > 0 && !wanted[entry.ID] || unwanted[entry.ID] || s.Limit > 0 && len(chosen) == s.Limit {
			continue
		}
		if seen[entry.ID] {
			refused.add(entry.ID, cmp.Or(entry.Err, errors.New("two tasks have the same id")))
		}
		chosen, seen[entry.ID] = append(chosen, entry), true
	}
	if len(chosen) == 0 && len(refused.list) == 0 {
		refused.add("", fmt.Errorf("no task is selected, of the %d that were found", len(entries)))
	}
	return chosen, refused.err()
}

// matching returns the ids that patterns name. A pattern that is itself an id is no glob.
func matching(ids, patterns []string, flag string, refused *problems) map[string]bool {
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
		found := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !globMatches(pattern, id) })
		if len(found) == 0 {
			refused.add("", fmt.Errorf("%s: %w", flag, plan.Unknown("task", pattern, ids)))
		}
		for _, id := range found {
			matched[id] = true
		}
	}
	return matched
}

// globMatches lets * match a slash too, since an id such as org/name is not a path.
func globMatches(pattern, id string) bool {
	ok, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(id, "/", "\x00"))
	return ok
}

// share deals the entries out in turn, so that each shard gets a like mix of a benchmark that is sorted by topic.
func (shard Shard) share(entries []*benchmark.Entry) []*benchmark.Entry {
	if shard.Count == 0 {
		return entries
	}
	var ours []*benchmark.Entry
	for i, entry := range entries {
		if i%shard.Count == shard.Index-1 {
			ours = append(ours, entry)
		}
	}
	return ours
}
