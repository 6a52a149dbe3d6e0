package gdpval

import (
	"context"
	"fmt"

	"github.com/galley/galley/engine/internal/formats/internal/judge"
	"github.com/galley/galley/engine/internal/formats/internal/workspace"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// savedDir is the deliverables' folder in the results.
const savedDir = "deliverables"

// step is a task under its plan.
type step struct {
	*definition
	task.Setting
	brief task.Brief
}

func (s *step) Brief() (task.Brief, error) { return s.brief, nil }

func (*step) Needs() []string { return nil } // an agent may deliver nothing

func (s *step) Prepare(ctx context.Context, sandboxes task.Sandboxes, store task.Store) (task.Collect, error) {
	sb, dir := sandboxes[task.Main], workspace.Dir(s.Plan)
	files, err := s.referenceFiles(ctx)
	if err != nil {
		return nil, err
	}
	collect := func(ctx context.Context, _ *task.Work) error {
		return workspace.Save(ctx, sb, dir, store, savedDir, referenceDir)
	}
	return collect, sandboxio.Put(ctx, sb, workspace.Content(dir, files))
}

func (s *step) Grade(ctx context.Context, _ task.Work, stored task.Stored, open func() (task.Sandboxes, error),
) (task.Verdict, error) {
	switch {
	case s.judge == nil:
		return task.Verdict{Ungraded: true, Reason: judge.Missing, Detail: detail(stored)}, nil
	case len(stored.List(savedDir)) == 0:
		return task.Verdict{Reason: "no deliverables"}, nil
	}
	sandboxes, err := open()
	if err != nil {
		return task.Verdict{}, err
	}
	return s.judge.Sit(ctx, s.Plan, stored, func(ctx context.Context, sitting judge.Sitting) (task.Verdict, error) {
		return s.grade(ctx, sandboxes[task.Main], stored, sitting)
	})
}

func detail(stored task.Stored) map[string]any {
	delivered := stored.List(savedDir)
	return map[string]any{"deliverables": delivered[:min(len(delivered), maxDocuments)]}
}

func (s *step) grade(ctx context.Context, sb providers.Sandbox, stored task.Stored, sitting judge.Sitting) (task.Verdict, error) {
	evidence, flags, err := s.readDocuments(ctx, sb, stored)
	if err != nil {
		return task.Verdict{}, plan.AsFault(fmt.Errorf("reading the deliverables: %w", err), plan.FaultVerifier)
	}
	marks, err := s.mark(ctx, evidence, sitting)
	if err != nil {
		return task.Verdict{}, err
	}
	points, most := earned(marks), possible(s.rubric)
	verdict := task.Verdict{Score: max(0, points) / most, Detail: detail(stored), Flags: flags}
	verdict.Detail["note"] = "judged by a model: this is not the official GDPval score"
	verdict.Detail["judge_model"], verdict.Detail["rubric"] = s.judge.ID, marks
	verdict.Detail["points"], verdict.Detail["points_possible"] = points, most
	if verdict.Score < 1 {
		verdict.Reason = fmt.Sprintf("%v of %v points, judged by a model (not the official score)", points, most)
	}
	return verdict, nil
}
