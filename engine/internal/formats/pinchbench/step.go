package pinchbench

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/engine/internal/bounded"
	"github.com/galley/galley/engine/internal/formats/internal/judge"
	"github.com/galley/galley/engine/internal/formats/internal/workspace"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

//go:embed checks.py
var checksRunner string

// The stored work: the files that a judge is shown, and all of the workspace, for the checks.
const (
	savedWorkspace   = "workspace"
	workspaceArchive = "work/workspace.tar"
)

// step is a task under its plan.
type step struct {
	*definition
	task.Setting
	brief task.Brief
}

func (s *step) Brief() (task.Brief, error) { return s.brief, nil }

func (s *step) Needs() []string {
	if s.grading == judged {
		return nil
	}
	return []string{workspaceArchive}
}

func (s *step) Prepare(ctx context.Context, sandboxes task.Sandboxes, store task.Store) (task.Collect, error) {
	sb := sandboxes[task.Main]
	collect := func(ctx context.Context, work *task.Work) error { return s.collect(ctx, sb, store, work) }
	return collect, s.prepare(ctx, sb)
}

func (s *step) prepare(ctx context.Context, sb providers.Sandbox) error {
	if s.grading != judged { // better found now than once the agent has been paid for
		if exit, err := sb.Exec(ctx, providers.Command{Script: "command -v python3", Stdout: io.Discard}); err != nil {
			return err
		} else if exit.Code != 0 {
			return plan.Faultf(plan.FaultSetup, "the task's checks need python3, which the image lacks")
		}
	}
	files, _, err := s.workspaceFiles()
	if err != nil {
		return err
	}
	return sandboxio.Put(ctx, sb, workspace.Content(workspace.Dir(s.Plan), files))
}

func (s *step) collect(ctx context.Context, sb providers.Sandbox, store task.Store, work *task.Work) error {
	// A file that shrinks while it is read would spoil the copy.
	if err := sb.Kill(ctx); err != nil {
		return fmt.Errorf("stopping what the agent left running: %w", err)
	}
	dir := workspace.Dir(s.Plan)
	err := workspace.Save(ctx, sb, dir, store, savedWorkspace)
	if errors.Is(err, sandboxio.ErrTooLarge) {
		work.Flags, err = append(work.Flags, results.Flag{Kind: "artifact_incomplete", Message: err.Error()}), nil
	}
	if err = cmp.Or(err, store.Vouch(results.TrajectoryFile)); err != nil || s.grading == judged {
		return err
	}
	return store.SaveArchive(workspaceArchive, sandboxio.Archive(workspace.Pack(ctx, sb, dir)))
}

func (s *step) Grade(ctx context.Context, work task.Work, stored task.Stored, open func() (task.Sandboxes, error),
) (task.Verdict, error) {
	var sb providers.Sandbox
	if s.grading != judged {
		sandboxes, err := open()
		if err != nil {
			return task.Verdict{}, err
		}
		sb = sandboxes[task.Main]
		if err := s.restore(ctx, sb, stored); err != nil {
			return task.Verdict{}, fmt.Errorf("restoring the workspace: %w", err)
		}
	}
	asked := s.judge
	if s.grading == automated {
		asked = nil
	}
	return asked.Sit(ctx, s.Plan, stored, func(ctx context.Context, sitting judge.Sitting) (task.Verdict, error) {
		return s.grade(ctx, sb, work, stored, sitting)
	})
}

func (s *step) restore(ctx context.Context, sb providers.Sandbox, stored task.Stored) error {
	archive, err := stored.Open(workspaceArchive)
	if err != nil {
		return err
	}
	defer archive.Close()
	return workspace.Unpack(ctx, sb, workspace.Dir(s.Plan), archive)
}

// grade is given a sandbox that holds the workspace, if the task has checks.
func (s *step) grade(ctx context.Context, sb providers.Sandbox, work task.Work, stored task.Stored, sitting judge.Sitting,
) (task.Verdict, error) {
	transcript, err := readTranscript(stored.Path(results.TrajectoryFile), s.prompts, work.Answer)
	if err != nil {
		return task.Verdict{}, plan.Faultf(plan.FaultVerifier, "reading the agent's trajectory: %w", err)
	}
	verdict := task.Verdict{Detail: map[string]any{"grading_type": s.grading}}
	if s.grading != judged {
		scores, err := s.runChecks(ctx, sb, transcript, sitting.Log)
		if err != nil {
			return verdict, err
		}
		verdict.Score, verdict.Detail["checks"] = mean(scores), scores
		verdict.Reason = fmt.Sprintf("the checks gave %.2f", verdict.Score)
	}
	switch {
	case s.grading == automated:
	case s.judge == nil:
		return task.Verdict{Ungraded: true, Reason: judge.Missing, Detail: verdict.Detail}, nil
	default:
		opinion, err := s.askJudge(ctx, transcript, stored, sitting)
		if err != nil {
			return verdict, err
		}
		verdict.Detail["judge_model"], verdict.Detail["judge"] = s.judge.ID, opinion
		if total := *opinion.Total; s.grading == judged {
			verdict.Score, verdict.Reason = total, fmt.Sprintf("the judge gave %.2f", total)
		} else {
			verdict.Score = total + s.checksWeight*(verdict.Score-total) // in this form, 1 and 1 give exactly 1
			verdict.Reason += fmt.Sprintf(" and the judge %.2f", total)
		}
	}
	if verdict.Score >= 1 {
		verdict.Reason = ""
	}
	return verdict, nil
}

// runChecks leaves no file in the sandbox, and with -I Python imports none that the agent left in the workspace.
func (s *step) runChecks(ctx context.Context, sb providers.Sandbox, transcript []event, log io.Writer,
) (map[string]float64, error) {
	job, err := json.Marshal(map[string]any{"checks": s.checks(), "transcript": transcript, "workspace": sb.Path(workspace.Dir(s.Plan))})
	if err != nil {
		return nil, err
	}
	result, output := &bounded.Tail{Limit: 1 << 20}, &bounded.Tail{Limit: 2 << 10}
	exit, err := sb.Exec(ctx, providers.Command{
		Script: "python3 -I -c " + shellescape.Quote(checksRunner), Dir: "/", User: s.Plan.ForVerifier().User, Env: s.Plan.Verifier.Env,
		Stdin: bytes.NewReader(job), Stdout: result, Stderr: io.MultiWriter(log, output),
	})
	if err != nil {
		return nil, err
	}
	var scores map[string]float64
	if exit.Code != 0 || json.Unmarshal(result.Bytes(), &scores) != nil || len(scores) == 0 {
		return nil, plan.Faultf(plan.FaultVerifier, "the task's checks gave no scores, and ended with status %d: %s",
			exit.Code, sandboxio.Excerpt(output.String()))
	}
	return scores, nil
}

func mean(scores map[string]float64) float64 {
	sum := 0.0
	for _, score := range slices.Sorted(maps.Values(scores)) { // in order, so that rounding is always the same
		sum += score
	}
	return sum / float64(len(scores))
}
