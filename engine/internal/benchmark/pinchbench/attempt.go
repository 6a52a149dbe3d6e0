package pinchbench

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/internal/benchmark/internal/judge"
	"github.com/galley/galley/engine/internal/benchmark/internal/workspace"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

//go:embed checks.py
var checksRunner string

// savedWorkspace is the workspace's folder in the results.
const savedWorkspace = "workspace"

type attempt struct {
	*task
	benchmark.Setting
	dir string
	// saved names the files that the workspace held in the end.
	saved []string
}

func (a *attempt) Prepare(ctx context.Context, sb providers.Sandbox) error {
	if a.grading != judged { // better found now than once the agent has been paid for
		if exit, err := sb.Exec(ctx, providers.Command{Script: "command -v python3", Stdout: io.Discard}); err != nil {
			return err
		} else if exit.Code != 0 {
			return plan.Faultf(plan.FaultSetup, "the task's checks need python3, which the image lacks")
		}
	}
	files, _, err := a.workspaceFiles()
	if err != nil {
		return err
	}
	return sandboxio.Put(ctx, sb, workspace.Content(a.dir, files))
}

func (a *attempt) Collect(ctx context.Context, sb providers.Sandbox, work *benchmark.Work) (err error) {
	a.saved, err = workspace.Save(ctx, sb, a.dir, a.Files, savedWorkspace)
	if errors.Is(err, sandboxio.ErrTooLarge) {
		work.Flags = append(work.Flags, benchmark.Flag{Kind: "artifact_incomplete", Message: err.Error()})
		return nil
	}
	return err
}

func (a *attempt) Grade(ctx context.Context, sandbox func() (providers.Sandbox, error), work benchmark.Work,
) (benchmark.Verdict, error) {
	return judge.Timed(ctx, a.Setting, func(ctx context.Context, log io.Writer) (benchmark.Verdict, error) {
		return a.grade(ctx, sandbox, work, log)
	})
}

func (a *attempt) grade(ctx context.Context, sandbox func() (providers.Sandbox, error), work benchmark.Work, log io.Writer,
) (benchmark.Verdict, error) {
	transcript, err := readTranscript(a.Files.Path("trajectory.json"), a.prompts, work.Answer)
	if err != nil {
		return benchmark.Verdict{}, plan.Faultf(plan.FaultVerifier, "reading the agent's trajectory: %w", err)
	}
	verdict := benchmark.Verdict{Detail: map[string]any{"grading_type": a.grading}}
	if a.grading != judged {
		sb, err := sandbox()
		if err != nil {
			return verdict, err
		}
		scores, err := a.runChecks(ctx, sb, transcript, log)
		if err != nil {
			return verdict, err
		}
		verdict.Score, verdict.Detail["checks"] = mean(scores), scores
		verdict.Reason = fmt.Sprintf("the checks gave %.2f", verdict.Score)
	}
	switch {
	case a.grading == automated:
	case a.judge == nil:
		return benchmark.Verdict{Ungraded: true, Reason: judge.Missing, Detail: verdict.Detail}, nil
	default:
		opinion, err := a.askJudge(ctx, transcript, log)
		if err != nil {
			return verdict, err
		}
		verdict.Detail["judge_model"], verdict.Detail["judge"] = a.judge.ID, opinion
		if total := *opinion.Total; a.grading == judged {
			verdict.Score, verdict.Reason = total, fmt.Sprintf("the judge gave %.2f", total)
		} else {
			verdict.Score = total + a.checksWeight*(verdict.Score-total) // in this form, 1 and 1 give exactly 1
			verdict.Reason += fmt.Sprintf(" and the judge %.2f", total)
		}
	}
	if verdict.Score >= 1 {
		verdict.Reason = ""
	}
	return verdict, nil
}

// runChecks leaves no file in the sandbox, and with -I Python imports none that the agent left in the workspace.
func (a *attempt) runChecks(ctx context.Context, sb providers.Sandbox, transcript []event, log io.Writer,
) (map[string]float64, error) {
	job, err := json.Marshal(map[string]any{"checks": a.checks(), "transcript": transcript, "workspace": sb.Path(a.dir)})
	if err != nil {
		return nil, err
	}
	result, output := &sandboxio.Tail{Limit: 1 << 20}, &sandboxio.Tail{Limit: 2 << 10}
	exit, err := sb.Exec(ctx, providers.Command{
		Script: "python3 -I -c " + shellescape.Quote(checksRunner), Dir: "/", User: a.Plan.ForVerifier().User,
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
