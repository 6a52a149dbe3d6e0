package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/attempt"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

// checkRegrade refuses a regrade unless all the work of the chosen tasks can be graded again.
func (s *Planner) checkRegrade(r *Ready) error {
	e, was := s.earlier, s.earlier.Run
	r.Run.RegradedFrom, r.Run.Revision = was.ID, cmp.Or(r.Run.Revision, was.Revision)
	r.Run.EarlierRuns = was.EarlierRuns
	if was.RegradedFrom != "" {
		r.Run.EarlierRuns = append([]string{was.RegradedFrom}, was.EarlierRuns...)
	}
	now, err := runfolder.AsStored(e.Folder, r.Run)
	if err != nil {
		return err
	}
	var refused problem.List
	differences, hadJudge := results.Differences(was, now), was.Request.Benchmark.Params["judge_model"] != nil
	for _, difference := range differences {
		// A first judge has no bearing on the results that were earned without one.
		if len(r.Tasks) < len(r.Run.Tasks) && (hadJudge || !strings.HasPrefix(difference, "benchmark parameter judge_")) {
			refused.Add("", fmt.Errorf("the tasks that are left out would keep the results of another request (%s): "+
				"regrade them all", difference))
		}
	}
	r.Unchanged = map[string]bool{}
	for i, task := range now.Tasks {
		p, err := r.Plan(task.ID)
		if err != nil {
			return err
		}
		p, _ = runfolder.AsStored(e.Folder, p) // as the run could be, so can its plans
		r.Unchanged[task.ID] = differences == nil && task == was.Tasks[i] && len(planChanges(r.storedPlans[task.ID], p)) == 0
	}

	stored, resume := 0, ResumeCommand(s.opts.Regrade)
	for _, t := range r.Tasks {
		for number := 1; number <= was.K; number++ {
			_, err := t.StoredWork(e.Files(t.Task, number))
			earlier, _ := e.Attempt(t.Task, number)
			if earlier.TurnEnded() {
				err = cmp.Or(t.SameSteps(earlier), err)
			}
			switch {
			case err == nil && t.GradedInPlace() && !s.provider.KeepsFiles:
				refused.Add(t.ID, fmt.Errorf("the task's work is a sandbox's files, and %s",
					s.provider.CannotKeepFiles(providers.Spec{Plan: t.Plan, TaskDir: t.Dir})))
			case err == nil:
				stored++
				s.warnIfTurnDiffered(t, e.AttemptDir(t.Task, number))
			case !earlier.TurnEnded() || !attempt.Regradable(earlier): // it has no verdict to mend, and stays as it is
			case errors.Is(err, attempt.ErrNotKept):
				refused.Add(t.ID, fmt.Errorf("cannot regrade a task, as %w. A run on docker stores them with --keep-work; "+
					"%s --rerun TASK gives it new attempts, and --exclude keeps its results", err, resume))
			default:
				refused.Add(t.ID, fmt.Errorf("cannot regrade a task, as %w; --exclude keeps its results", err))
			}
		}
	}
	if len(r.Tasks) == 0 && was.Excluded != nil {
		return fmt.Errorf("the chosen tasks were excluded from %s: %s --task TASK brings one back", was.ID, resume)
	}
	if stored == 0 && len(refused.Problems) == 0 {
		return fmt.Errorf("no attempt of %s has work to grade: %s runs those whose agents did not finish", was.ID, resume)
	}
	return refused.Err()
}

// warnIfTurnDiffered keeps a regrade from passing off a turn as one that was taken under the new plan.
func (s *Planner) warnIfTurnDiffered(t *attempt.Task, attemptDir string) {
	was, err := results.Attempt{Dir: attemptDir}.Plan()
	now, nowErr := s.earlier.asStored(t)
	if err != nil || nowErr != nil {
		return
	}
	for _, c := range planChanges(was.Plan, now) {
		own := c.Field
		if own[0] == "steps" && len(own) > 2 {
			own = own[2:]
		}
		ofGrading := []string{"timeouts.verifier_s", "timeouts.setup_s", "separate_verifier", "recipes"}
		if own[0] != "verifier" && !slices.Contains(ofGrading, own.String()) {
			s.warnings.Add(t.ID, fmt.Errorf("the agent's turn had %s %s, and only its grading has %s", c.Field, plan.Show(c.Old), plan.Show(c.New)))
		}
	}
}
