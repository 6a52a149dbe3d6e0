package attempt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/engine/internal/pool"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

// gradeStored grades a step whose turn was taken in an earlier try, or an earlier run.
func (t *try) gradeStored(ctx context.Context, index int) (task.Verdict, error) {
	folder := t.attempt.stored[index]
	t.record.enter(index, results.PhaseVerifier)
	t.record.recallOOM(folder.Manifest.Turn.Error)
	if edited := folder.Edited(); edited != nil {
		t.record.flag(results.Flag{Kind: "work_edited", Message: fmt.Sprintf(
			"the stored work has changed since the agent left it: %.300s", strings.Join(edited, ", "))})
	}
	if brief, err := t.task.Steps[index].Brief(); err != nil {
		return task.Verdict{}, err
	} else if was := folder.Manifest.Brief; was != "" && was != digestOf(brief) {
		t.record.flag(results.Flag{Kind: "instruction_changed", Message: "the agent was given another instruction than the task now has"})
	}
	if n := folder.Manifest.Processes; n > 0 {
		t.record.flagMissing(results.Flag{Kind: "processes_not_kept", Message: "the agent left processes running, and only files were kept"})
	}
	if err := t.dropVerifiers(ctx); err != nil { // those of the step before
		return task.Verdict{}, err
	}
	if !t.task.inPlaceFrom(index) {
		t.agents.release(ctx, t.runner.Pool.Remove)
		t.agents = nil
	}
	return t.grade(ctx, index, folder, 0)
}

// grade gives a step what was stored of its work, and the sandboxes to grade it in.
func (t *try) grade(ctx context.Context, index int, folder *runfolder.Step, harnessProcesses int) (task.Verdict, error) {
	step := t.task.Steps[index]
	work, err := folder.Work()
	if err != nil {
		return task.Verdict{}, err
	}
	work.HarnessProcesses, work.Began = harnessProcesses, t.began

	// The step applies the verifier's timeout. This one is for a call to the provider that hangs.
	backstop := step.Plan.Timeouts.Verifier
	if backstop > 0 {
		const mostGradings = 7 // a patch, that again as the official grader has it, the reference solution, and the controls for cheating
		backstop = mostGradings*(backstop+step.Plan.Timeouts.Setup*plan.Seconds(index+1)) + plan.Seconds((pool.Slack + gateway.MaxWait).Seconds())
	}
	limited, cancel := sandboxio.Within(ctx, backstop)
	defer cancel()
	verdict, err := step.Grade(limited, work, judged{folder, t, t.attempt.files.JudgeUsage}, func() (task.Sandboxes, error) {
		if step.Fresh {
			return t.openFresh(limited, step, folder)
		}
		return t.openAgents(limited, index)
	})
	if folder.ReadRedacted {
		t.record.flagMissing(results.Flag{Kind: "graded_redacted", Message: "the work held the value of a secret, and what was graded has " + plan.Redacted + " there"})
	}
	return verdict, err
}

// judged is a step's folder that stores what the judge takes as it goes, so that a kill loses none of that.
type judged struct {
	*runfolder.Step
	try *try
	// before is what earlier gradings took.
	before results.Usage
}

func (j judged) Judged(soFar results.Usage) {
	a := j.try.attempt
	soFar.Add(j.before)
	a.files.JudgeUsage = soFar
	_ = a.files.SaveProgress(j.try.record.result.Usage, a.retries) // the folder remembers an error of the disk
}

// openFresh starts sandboxes for the verifier alone, in place of any that it had.
func (t *try) openFresh(ctx context.Context, step Step, folder *runfolder.Step) (task.Sandboxes, error) {
	if err := t.dropVerifiers(ctx); err != nil {
		return nil, err
	}
	p := step.Plan.ForVerifier()
	err := t.start(ctx, &t.verifiers, p, func(ctx context.Context) error {
		if err := t.verifiers.setUp(ctx, p, folder, verifierSetupLog); err != nil {
			return err
		}
		return t.verifiers.switchNetwork(ctx, p.Network)
	})
	return t.verifiers.watched(), err
}

// dropVerifiers removes the sandboxes of the last grading, once it is known that nothing disturbed it.
func (t *try) dropVerifiers(ctx context.Context) error {
	if t.verifiers == nil {
		return nil
	}
	if fault := t.disturbance(ctx); fault != nil {
		return fault
	}
	t.verifiers.release(ctx, t.runner.Pool.Remove)
	t.verifiers = nil
	return nil
}

// openAgents returns the agent's sandboxes with the verifier's network. If they are gone, it makes them again from the
// files that were kept: step by step, as a step's set-up may build on the work of the one before.
func (t *try) openAgents(ctx context.Context, index int) (task.Sandboxes, error) {
	if t.agents == nil {
		if err := t.start(ctx, &t.agents, t.task.Plan, t.restoreFirst); err != nil {
			return nil, err
		}
	}
	for 0 < t.restored && t.restored <= index {
		if err := t.prepareLater(ctx, t.task.Steps[t.restored], t.restoreNext); err != nil {
			return nil, err
		}
	}
	step := t.task.Steps[index]
	return t.sandboxesOf(step), t.agents.switchNetwork(ctx, step.Plan.ForVerifier().Network)
}

func (t *try) restoreFirst(ctx context.Context) error {
	folder := t.attempt.stored[0]
	t.record.filesOnly = true
	for _, image := range imagesOf(t.agents.sandboxes[task.Main], t.task.Plan, t.runner.Secrets) {
		if !slices.ContainsFunc(folder.Manifest.Turn.Images, image.SameAs) {
			t.record.flag(results.Flag{Kind: "image_changed", Message: "the kept files were laid over another image than the agent " +
				"worked in, or another build of it: " + cmp.Or(image.Name, image.Dockerfile)})
			break
		}
	}
	if err := t.agents.setUp(ctx, t.task.Plan, folder, verifierSetupLog); err != nil {
		return err
	}
	return t.restoreNext(ctx)
}

// restoreNext prepares the first step whose files are not yet in the sandbox, and lays them there.
func (t *try) restoreNext(ctx context.Context) error {
	sb, step, folder := t.agents.sandboxes[task.Main], t.task.Steps[t.restored], t.attempt.stored[t.restored]
	t.restored++
	keeper, err := ability[providers.FileKeeper](sb, "restore a sandbox's files")
	if err != nil {
		return err
	}
	if _, err := step.Prepare(ctx, t.sandboxesOf(step), folder); err != nil {
		return err
	}
	archive, err := folder.Open(sandboxArchive)
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := keeper.RestoreFiles(ctx, archive); err != nil {
		return fmt.Errorf("restoring the sandbox's files: %w", err)
	}
	if !folder.ReadRedacted {
		return nil
	}
	// The kept copies of the plan's files have lost their secrets.
	files := maps.Clone(t.task.Plan.Files)
	maps.DeleteFunc(files, func(_, text string) bool { return !t.runner.Secrets.In([]byte(text)) })
	return writeFiles(ctx, sb, files)
}
