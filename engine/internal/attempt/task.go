package attempt

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/engine/internal/pool"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

// Task is a task that can be run.
type Task struct {
	results.Task
	// Dir is the task's folder on the host, if it has one.
	Dir string
	// Plan is what the agent's sandboxes get. It has secrets, and must not be stored.
	Plan plan.Plan
	// Record returns the same without them, as an attempt's folder stores it. It is kept out of memory.
	Record func() (results.PlanRecord, error)
	// Steps has one with no name, or those that the task names. Combine then gives its verdict from theirs.
	Steps   []Step
	Combine func([]results.Step) task.Verdict
	// NoTurnSandbox is true if the turn starts no sandbox, as the harness only hands in a patch or an answer, or is not called at all.
	NoTurnSandbox bool
	// NoVerifierSandbox is true if it is graded apart from the agent's sandboxes, and grading starts none.
	NoVerifierSandbox bool
	// ByPatch is true if the work is a patch.
	ByPatch bool
	// NoPatch is true if that harness has no patch for the task, which then fails with no sandbox.
	NoPatch bool
}

// Step is one of a task's steps, with the plan of its turn and its grading.
type Step struct {
	task.Step
	Name string
	Plan *plan.Plan
	// Fresh is true if grading happens in new sandboxes, which get only the stored work.
	Fresh bool
}

func (t *Task) hasSteps() bool { return t.Steps[0].Name != "" }

// GradedInPlace reports whether any step is graded in the agent's sandboxes.
func (t *Task) GradedInPlace() bool { return t.inPlaceFrom(0) }

// inPlaceFrom reports whether the step with this index, or a later one, is.
func (t *Task) inPlaceFrom(index int) bool {
	return slices.ContainsFunc(t.Steps[index:], func(s Step) bool { return !s.Fresh })
}

// Specs are the sandboxes that an attempt starts: the agent's, then the verifiers'.
func (t *Task) Specs(progress func(string)) (specs []providers.Spec) {
	if t.NoPatch {
		return nil
	}
	if !t.NoTurnSandbox || t.GradedInPlace() {
		specs = append(specs, t.spec(t.Plan, progress))
	}
	for _, step := range t.Steps {
		if step.Fresh && !t.NoVerifierSandbox {
			specs = append(specs, t.spec(step.Plan.ForVerifier(), progress))
		}
	}
	return specs
}

// room is Specs as a provider is to make room for them. Until the last step, the agent's sandbox runs beside a verifier's.
func (t *Task) room(progress func(string)) []providers.Spec {
	specs := t.Specs(progress)
	if t.NoTurnSandbox || len(specs) == 0 {
		return specs
	}
	gpus := &specs[0].Plan.Resources.GPU
	for _, step := range t.Steps[:len(t.Steps)-1] {
		if step.Fresh {
			*gpus = max(*gpus, t.Plan.Resources.GPU+step.Plan.ForVerifier().Resources.GPU)
		}
	}
	return specs
}

func (t *Task) spec(p plan.Plan, progress func(string)) providers.Spec {
	spec := pool.Spec(plan.AtStart(p), t.Dir)
	spec.LaterNetworks, spec.Progress = t.laterNetworks(p), progress
	spec.Lifetime += gateway.MaxWait
	if p.Steps != nil { // the agent's, which lasts through them all
		for _, step := range t.Steps {
			spec.Lifetime += pool.Spec(*step.Plan, t.Dir).Lifetime + step.Plan.Timeouts.Setup.Duration() + gateway.MaxWait
		}
	}
	return spec
}

// sandboxArchive holds the files of a sandbox in which a step is graded, if the user asked to keep them.
const sandboxArchive = "work/sandbox.tar"

// ErrNotKept is the error of a step whose work was its sandbox, and is gone.
var ErrNotKept = errors.New("it is graded in the agent's sandbox, whose files were not stored")

// StoredWork returns the folders of the steps that an attempt took, if it took its last and they hold all that grading needs.
func (t *Task) StoredWork(files *runfolder.Attempt) ([]*runfolder.Step, error) {
	var stored []*runfolder.Step
	for _, step := range t.Steps {
		folder, err := files.Stored(step.Name)
		switch {
		case errors.Is(err, runfolder.ErrNoWork) && t.hasSteps() && !step.Fresh:
			return nil, ErrNotKept
		case err != nil:
			return nil, err
		}
		if stored = append(stored, folder); folder.Manifest.Last {
			break
		}
	}
	if err := t.SameSteps(stored[0].Manifest.Turn); err != nil {
		return nil, err
	}
	if err := t.checkWork(stored); err != nil {
		return nil, err
	}
	return stored, nil
}

func (t *Task) checkWork(stored []*runfolder.Step) error {
	for i, folder := range stored {
		inPlace := slices.ContainsFunc(t.Steps[i:len(stored)], func(s Step) bool { return !s.Fresh })
		if inPlace && folder.Manifest.Files[sandboxArchive] == "" {
			return ErrNotKept
		}
		for _, name := range t.Steps[i].Needs() {
			if folder.Manifest.Files[name] == "" {
				return fmt.Errorf("grading needs %s, which was not stored: "+
					"an earlier galley ran it, or it was then graded in another way", name)
			}
		}
	}
	return nil
}

// SameSteps returns an error unless the task has the steps that it had in an earlier attempt, in the same order.
func (t *Task) SameSteps(earlier results.Attempt) error {
	var was, now []string
	for _, step := range earlier.Steps {
		was = append(was, step.Name)
	}
	for _, step := range t.Steps {
		if step.Name != "" {
			now = append(now, step.Name)
		}
	}
	if slices.Equal(was, now) {
		return nil
	}
	return fmt.Errorf("its steps were [%.300s], and are now [%.300s]", strings.Join(was, ", "), strings.Join(now, ", "))
}
