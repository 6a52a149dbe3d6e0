package gdpval

import (
	"context"
	"fmt"
	"io"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/internal/benchmark/internal/judge"
	"github.com/galley/galley/engine/internal/benchmark/internal/workspace"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// savedDir is the deliverables' folder in the results.
const savedDir = "deliverables"

type attempt struct {
	*task
	benchmark.Setting
	// delivered names the files that the agent left.
	delivered []string
}

func (a *attempt) Prepare(ctx context.Context, sb providers.Sandbox) error {
	files, err := a.referenceFiles(ctx)
	if err != nil {
		return err
	}
	return sandboxio.Put(ctx, sb, workspace.Content(workspace.Dir(a.Plan), files))
}

func (a *attempt) Collect(ctx context.Context, sb providers.Sandbox, _ *benchmark.Work) (err error) {
	a.delivered, err = workspace.Save(ctx, sb, workspace.Dir(a.Plan), a.Files, savedDir, referenceDir)
	return err
}

func (a *attempt) Grade(ctx context.Context, sandbox func() (providers.Sandbox, error), _ benchmark.Work,
) (benchmark.Verdict, error) {
	switch {
	case a.judge == nil:
		return benchmark.Verdict{Ungraded: true, Reason: judge.Missing, Detail: a.detail()}, nil
	case len(a.delivered) == 0:
		return benchmark.Verdict{Reason: "no deliverables"}, nil
	}
	sb, err := sandbox()
	if err != nil {
		return benchmark.Verdict{}, err
	}
	return judge.Timed(ctx, a.Setting, func(ctx context.Context, log io.Writer) (benchmark.Verdict, error) {
		return a.grade(ctx, sb, log)
	})
}

func (a *attempt) detail() map[string]any {
	return map[string]any{"deliverables": a.delivered[:min(len(a.delivered), maxDocuments)]}
}

func (a *attempt) grade(ctx context.Context, sb providers.Sandbox, log io.Writer) (benchmark.Verdict, error) {
	evidence, flags, err := a.readDocuments(ctx, sb)
	if err != nil {
		return benchmark.Verdict{}, plan.AsFault(fmt.Errorf("reading the deliverables: %w", err), plan.FaultVerifier)
	}
	marks, err := a.mark(ctx, evidence, log)
	if err != nil {
		return benchmark.Verdict{}, err
	}
	points, most := earned(marks), possible(a.rubric)
	verdict := benchmark.Verdict{Score: max(0, points) / most, Detail: a.detail(), Flags: flags}
	verdict.Detail["note"] = "judged by a model: this is not the official GDPval score"
	verdict.Detail["judge_model"], verdict.Detail["rubric"] = a.judge.ID, marks
	verdict.Detail["points"], verdict.Detail["points_possible"] = points, most
	if verdict.Score < 1 {
		verdict.Reason = fmt.Sprintf("%v of %v points, judged by a model (not the official score)", points, most)
	}
	return verdict, nil
}
