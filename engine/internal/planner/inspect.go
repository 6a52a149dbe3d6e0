package planner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/providers"
)

// Inspection is what can be told of the chosen tasks with no sandbox.
type Inspection struct {
	Benchmark string
	Provider  *providers.Info
	Tasks     []*Inspected
	// Warnings are about the request and the plans, and not about a task's files.
	Warnings []problem.Problem
}

// Inspected is one of those tasks.
type Inspected struct {
	ID string
	// Loaded is false if not even its settings could be read.
	Loaded bool
	// Faults are in the task's own files. Refusals are of its plan, and so may be owed to the provider, a recipe or a flag.
	Faults, Refusals, Warnings []string
	// Steps are the names of its steps, if it has any.
	Steps []string
	// ByPatch is true if the work is a patch, and RunsTests if grading needs a sandbox.
	ByPatch, RunsTests bool
	// Opens is true if a sandbox can change something that outlasts it, such as a mounted folder.
	Opens bool
}

// Inspect is for a task's author. Where preflight would refuse the run for some tasks, it says what is wrong with each,
// and goes on. Its error is a [*problem.Refusal] of the whole request.
func (s *Planner) Inspect(ctx context.Context) (_ *Inspection, err error) {
	defer s.closePackages()
	defer func() { err = s.refusal(err) }()
	if err := s.readRequest(ctx); err != nil {
		return nil, err
	} else if err := s.expandOptions(); err != nil {
		return nil, err
	}
	var refused problem.List
	all, err := s.planAll(ctx, &refused, nil)
	if err != nil {
		return nil, err
	}
	found, byID := &Inspection{Benchmark: s.benchmark.ID, Provider: s.provider}, map[string]*Inspected{}
	for _, entry := range all.choice.ours {
		byID[entry.ID] = &Inspected{ID: entry.ID, Loaded: entry.Err == nil}
		found.Tasks = append(found.Tasks, byID[entry.ID])
		for _, warning := range entry.Warnings {
			byID[entry.ID].Warnings = append(byID[entry.ID].Warnings, s.scrub(warning))
		}
		for _, step := range entry.Steps {
			byID[entry.ID].Steps = append(byID[entry.ID].Steps, step.Name)
		}
	}
	for _, p := range refused.Problems {
		if p.Tasks == nil {
			return nil, refused.Err()
		}
		for _, id := range p.Tasks {
			if t, message := byID[id], s.scrub(p.Message); !t.Loaded {
				t.Faults = append(t.Faults, message)
			} else {
				t.Refusals = append(t.Refusals, message)
			}
		}
	}
	for _, t := range all.tasks {
		if s.inspect(ctx, t, byID[t.ID]); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	for _, p := range s.Warnings() {
		// One that several tasks share starts with the words of the first.
		if p.Tasks == nil || !slices.ContainsFunc(byID[p.Tasks[0]].Warnings, func(own string) bool { return strings.HasPrefix(p.Message, own) }) {
			found.Warnings = append(found.Warnings, p)
		}
	}
	return found, nil
}

// inspect reads all that running a task needs, and its solution.
func (s *Planner) inspect(ctx context.Context, t *Planned, found *Inspected) {
	add := func(to *[]string, messages ...string) {
		for _, message := range messages {
			if message = s.scrub(message); !slices.Contains(*to, message) { // as steps share files
				*to = append(*to, message)
			}
		}
	}
	parts := t.steps
	if parts == nil {
		parts = []*Planned{t}
	}
	for _, part := range parts {
		if readable, ok := part.Task.(task.Proofread); ok {
			faults, warnings := readable.Slips(task.Setting{Plan: part.Private(), Provider: s.provider})
			add(&found.Faults, faults...)
			add(&found.Warnings, warnings...)
		}
		access := slices.Concat(s.provider.Access(part.Private()), s.provider.Access(part.Private().ForVerifier()))
		found.Opens = found.Opens || slices.ContainsFunc(access, func(a providers.Access) bool { return !a.ReadOnly })
	}
	ready, err := s.readyTask(ctx, t)
	if err != nil {
		// A folder's task is all there, whereas a row's may lack a download or a judge.
		if _, unset := errors.AsType[variableError](err); unset || t.Dir == "" {
			add(&found.Refusals, err.Error())
		} else {
			add(&found.Faults, err.Error())
		}
		return
	}
	found.ByPatch, found.RunsTests = ready.ByPatch, !t.NoVerifierSandbox
	for _, step := range ready.Steps {
		brief, err := step.Brief()
		if err = cmp.Or(err, brief.Solution.Err); err != nil {
			add(&found.Faults, inStep(step.Name, err).Error())
		} else if err := brief.Solution.Missing(); err != nil { // as none of this format has
			add(&found.Refusals, err.Error())
		}
	}
}
