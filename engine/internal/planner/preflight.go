package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/galley/galley/engine/internal/agents"
	"github.com/galley/galley/engine/internal/attempt"
	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/internal/shelf"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

// Ready is a run that has passed preflight. Nothing of it is on the disk yet.
type Ready struct {
	Options Options
	// Run is run.json as it is to be, less this process's place among its owners.
	Run results.Run
	// Tasks are those of Run that may have attempts to run: all of them, but in a regrade of a few.
	Tasks []*attempt.Task
	// byID and entries have each of Tasks. The stored plans and metadata are the earlier run's.
	byID           map[string]*attempt.Task
	entries        map[string]*formats.Entry
	storedPlans    map[string]plan.Plan
	storedMetadata map[string]plan.Params

	// Earlier is the run to resume, locked, or the one to regrade.
	Earlier *runfolder.Folder
	// Rerun are the tasks whose attempts are to be set aside. Restart are those whose predictions have changed.
	Rerun, Restart []*attempt.Task
	// Unchanged holds the tasks that a regrade grades just as the earlier run did.
	Unchanged map[string]bool
	// Images are those in which the results that stand were earned.
	Images *results.ImageSet

	Provider providers.Provider
	Info     *providers.Info
	Gateway  *gateway.Gateway
	// Agent is nil if the run only grades.
	Agent agents.Agent
	Job   func(attempt.Step) (agents.Job, error)
	// closePackages ends the worker, in which a package's benchmark grades and its harness launches.
	closePackages func()
}

// Task returns one of Tasks, or nil.
func (r *Ready) Task(id string) *attempt.Task { return r.byID[id] }

// Plan returns that of one of Run's tasks, or of an excluded one.
func (r *Ready) Plan(id string) (plan.Plan, error) {
	if t := r.byID[id]; t != nil {
		record, err := t.Record()
		return record.Plan, err
	}
	return r.storedPlans[id], nil
}

// asStored returns a task's plan as the earlier run's folder would hold it.
func (e *earlier) asStored(t *attempt.Task) (plan.Plan, error) {
	record, err := t.Record()
	if err != nil {
		return plan.Plan{}, err
	}
	return runfolder.AsStored(e.Folder, record.Plan)
}

// Metadata returns that of one of Run's tasks, or of an excluded one.
func (r *Ready) Metadata(id string) (plan.Params, error) {
	if r.entries[id] == nil {
		return r.storedMetadata[id], nil
	}
	facts, err := r.entries[id].ReadFacts()
	metadata, _ := facts.Metadata.Redact()
	return metadata, err
}

// DropTasks lets go of all that is held for each task.
func (r *Ready) DropTasks() {
	r.Tasks, r.Rerun, r.Restart, r.byID, r.entries, r.storedPlans, r.storedMetadata = nil, nil, nil, nil, nil, nil, nil
}

// Close frees what preflight opened.
func (r *Ready) Close() error {
	defer r.closePackages()
	var errs []error
	if r.Agent != nil {
		errs = append(errs, r.Agent.Close())
	}
	if r.Gateway != nil {
		r.Gateway.Close()
	}
	if r.Provider != nil {
		errs = append(errs, r.Provider.Close())
	}
	if r.Earlier != nil {
		errs = append(errs, r.Earlier.Close())
	}
	return errors.Join(errs...)
}

// Preflight makes every check that a run needs, the cheap ones first. Its error is a [*problem.Refusal].
func (s *Planner) Preflight(ctx context.Context) (*Ready, error) {
	r := &Ready{Images: &results.ImageSet{}, Job: s.job, entries: map[string]*formats.Entry{}, byID: map[string]*attempt.Task{}}
	r.closePackages = s.closePackages
	var all *planning
	for _, check := range []func() error{
		s.openEarlier,
		func() error { return s.readRequest(ctx) },
		func() error { return s.checkRequest(r) },
		func() (err error) { all, err = s.readyTasks(ctx, r); return err },
		func() error { return s.describe(r, all) },
		func() error { return s.checkEarlier(r, all) },
		func() error { return s.checkDriver(r) },
		func() (err error) { r.Provider, err = s.openIfNeeded(ctx, r); return err },
		func() error { return s.openAgent(ctx, r) },
		func() error { return s.checkTasks(ctx, r) },
		func() error { return s.checkInputs(r) },
		func() error { return s.checkAttempts(ctx, r) },
	} {
		err := cmp.Or(check(), ctx.Err())
		if s.earlier != nil {
			r.Earlier = s.earlier.Folder
		}
		if err != nil {
			r.Close()
			return nil, s.refusal(err)
		}
	}
	for _, warning := range s.warnings.Problems {
		s.events.Warn(warning.String())
		if s.opts.Reuse == "" {
			r.Run.Warnings = append(r.Run.Warnings, warning.String())
		}
	}
	s.warnOfNewEndpoint(r)
	if s.harness.Unguarded {
		r.Run.Warnings = append(r.Run.Warnings, "this run was graded with none of galley's guards against cheating, for galley task check")
	}
	if s.benchmark.Builtin && s.harness.Builtin {
		s.closePackages() // a long run need not keep the worker
	}
	r.Options, r.Info, r.Gateway = s.opts, s.provider, s.gateway
	return r, nil
}

func (s *Planner) checkRequest(r *Ready) error {
	var err error
	switch o := &s.opts; {
	case o.InlineTasks != nil:
		return errors.New("inline tasks can be planned, but not run")
	case o.Harness == "":
		return errors.New("a run needs a harness")
	case s.harness.NeedsModel && o.Model == "":
		return fmt.Errorf("the harness %s needs a model: galley run %s %[1]s MODEL", o.Harness, o.Benchmark)
	case o.Regrade != "":
		err = o.nameNewRun("regrade")
	case o.Reuse == "":
		err = o.nameNewRun(s.benchmark.ID)
	}
	r.Run.Settings = s.settings()
	return cmp.Or(s.expandOptions(), err)
}

// readyTasks plans the chosen tasks, and reads all that running them needs.
func (s *Planner) readyTasks(ctx context.Context, r *Ready) (*planning, error) {
	var refused problem.List
	all, err := s.planAll(ctx, &refused, nil)
	if err != nil {
		return nil, err
	}
	for i, t := range all.tasks {
		all.tasks[i] = nil // preflight is a large run's peak of memory
		ready, err := s.readyTask(ctx, t)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		r.Tasks, r.byID[t.ID], r.entries[t.ID] = append(r.Tasks, ready), ready, t.Entry
		refused.Add(t.ID, err)
	}
	return all, refused.Err()
}

func (s *Planner) readyTask(ctx context.Context, t *Planned) (_ *attempt.Task, err error) {
	ready := &attempt.Task{
		Task: results.Task{ID: t.ID}, Dir: t.Dir, Combine: t.Combine,
		NoTurnSandbox: s.turnLacksSandbox(t), NoVerifierSandbox: t.NoVerifierSandbox,
	}
	if ready.Plan, err = s.livePlan(t); err != nil {
		return nil, err
	}
	ready.Plan.Steps = t.Draft.Plan().Steps
	ready.Record = shelf.Put(&s.records, results.PlanRecord{Plan: t.Draft.Plan(), Writes: t.Draft.Writes()}).Get
	if ready.Steps, err = s.readySteps(ctx, t, &ready.Plan); err != nil {
		return nil, err
	}
	brief, err := ready.Steps[0].Brief()
	ready.ByPatch = brief.ByPatch
	switch {
	case err != nil:
		return nil, err
	case s.harness.NoSandbox && !ready.ByPatch:
		return nil, fmt.Errorf("the harness %s hands in a patch, and %s is not graded by one", s.harness.ID, s.benchmark.ID)
	case ready.GradedInPlace() && (s.opts.KeepWork || s.gradesOnly()) && len(ready.Plan.Services)+len(ready.Plan.Main.Volumes)+len(ready.Plan.Main.Tmpfs) > 0:
		return nil, errors.New("the task is graded beside its services and volumes, whose state neither --keep-work nor a regrade has: " +
			"--exclude it, or give it a separate verifier")
	case ready.GradedInPlace() && s.opts.KeepWork && !s.provider.KeepsFiles && !s.gradesOnly():
		return nil, fmt.Errorf("--keep-work: the task is graded by the files of the agent's sandbox, and %s",
			s.provider.CannotKeepFiles(providers.Spec{Plan: t.Private(), TaskDir: t.Dir}))
	}
	ready.Digest, err = t.Task.Digest()
	return ready, err
}

func (s *Planner) openAgent(ctx context.Context, r *Ready) error {
	if s.gradesOnly() {
		return nil
	}
	o := s.opts
	r.Run.Endpoint = r.Run.Settings.ModelBaseURL
	setup := agents.Setup{
		Model:  gateway.Endpoint{Model: o.Model, BaseURL: o.ModelBaseURL, APIKey: o.ModelAPIKey, Params: o.ModelParams},
		Params: o.HarnessParams, CacheDir: o.CacheDir, Progress: s.events.Note, Secret: s.secrets.Add,
		Endpoint: func(address string) { r.Run.Endpoint = address },
	}
	if !o.NoGateway {
		setup.Gateway = s.gateway
	} else if err := s.checkNoGateway(); err != nil {
		return err
	}
	if s.earlier != nil {
		setup.WorkingDir = s.earlier.workingDir
	}
	agent, err := s.harness.Open(ctx, setup)
	if err != nil {
		return err
	}
	r.Agent, r.Run.Inputs = agent, results.Inputs{}
	if reader, ok := agent.(agents.Reader); ok { // a request holds only the names of files, so a run records what was in them
		r.Run.Inputs = reader.Inputs()
	}
	r.Run.Inputs.Shared = s.withRequestsInputs(r.Run.Inputs.Shared)
	if b := s.benchmark; !b.Builtin && len(b.Defaults) > 0 { // such as its judge, which no task's digest covers
		if r.Run.Inputs.Shared == nil {
			r.Run.Inputs.Shared = map[string]string{}
		}
		r.Run.Inputs.Shared["the defaults of the benchmark "+b.ID] = agents.Digest([]byte(plan.Show(map[string]any(b.Defaults))))
	}
	return s.checkCap(agent)
}

func (s *Planner) job(step attempt.Step) (agents.Job, error) {
	brief, err := step.Brief()
	return agents.Job{Brief: brief, Plan: *step.Plan, OnHost: s.provider.OnHost, Expand: s.expandEnv}, err
}

// checkTasks asks the open provider about each sandbox, and the open agent about each step.
func (s *Planner) checkTasks(ctx context.Context, r *Ready) error {
	var refused problem.List
	for _, t := range r.Tasks {
		for _, spec := range t.Specs(nil) {
			warnings, err := r.Provider.Check(ctx, spec)
			s.warnings.AddEach(t.ID, warnings)
			refused.Add(t.ID, err)
		}
		for _, step := range t.Steps {
			if r.Agent == nil {
				break
			}
			job, err := s.job(step)
			if err == nil {
				err = agents.Check(r.Agent, job)
			}
			refused.Add(t.ID, inStep(step.Name, err))
		}
		t.NoPatch = s.harness.NoSandbox && r.Run.Inputs.Predictions[t.ID] == ""
	}
	return refused.Err()
}
