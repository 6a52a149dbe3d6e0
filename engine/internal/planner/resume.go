package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/attempt"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

// The checks that keep the results of a resumed run meaning the same as new ones would.

func (s *Planner) checkEarlier(r *Ready, all *planning) error {
	switch {
	case s.opts.Regrade != "":
		return s.checkRegrade(r)
	case s.earlier != nil:
		return s.checkResume(r, all.choice.rerun)
	}
	return nil
}

func (s *Planner) checkResume(r *Ready, rerun map[string]bool) error {
	e, was := s.earlier, s.earlier.Run
	now, err := runfolder.AsStored(e.Folder, r.Run)
	if err != nil {
		return err
	}
	var refused problem.List
	differs := func(task, what string) { refused.Add(task, fmt.Errorf("cannot resume %s, as %s", was.ID, what)) }
	now.K = min(now.K, was.K) // it may rise
	samePackages := slices.EqualFunc(was.Recipes, now.Recipes, func(a, b results.Package) bool { return a.Digest == b.Digest })
	if !samePackages { // they may have gained parameters, and the plans will show whether those matter
		maps.DeleteFunc(now.Request.RecipeParams, func(name string, _ any) bool { return was.Request.RecipeParams[name] == nil })
	}
	for _, difference := range results.Differences(was, now) {
		if strings.Contains(difference, "judge_") {
			difference += "; galley regrade grades a run's work with another judge"
		}
		differs("", "the request has changed: "+difference)
	}
	if shardOf(was) != shardOf(now) {
		differs("", "the request has changed: it was "+shardOf(was))
	}

	digests := map[string]string{}
	for _, task := range slices.Concat(was.Tasks, was.Excluded) {
		digests[task.ID] = task.Digest
	}
	const remedy = ": --rerun gives it new attempts, galley regrade grades its stored work again, and --exclude leaves it out"
	added := 0
	for _, t := range r.Tasks {
		digest, known := digests[t.ID]
		if !known {
			added++
			continue
		} else if rerun[t.ID] {
			r.Rerun = append(r.Rerun, t)
			continue
		} else if e.neverRan(t.ID) {
			continue
		}
		if t.Digest != digest {
			differs(t.ID, "the task's content has changed"+remedy)
		}
		p, err := e.asStored(t)
		if err != nil {
			return err
		}
		for _, c := range planChanges(r.storedPlans[t.ID], p) {
			differs(t.ID, fmt.Sprintf("the plan has changed: %s: %s, then %s", c.Field, plan.Show(c.Old), plan.Show(c.New)))
		}
	}
	if len(rerun) > 0 && len(r.Rerun) == 0 && was.Shard == nil {
		refused.Add("", errors.New("--rerun names only tasks that are excluded: bring them back with --task"))
	}
	if added > 0 {
		s.events.Note(fmt.Sprintf("the run gains %d of the chosen tasks, which it did not have", added))
	}

	run := &r.Run
	run.Created, run.Galley, run.Warnings, run.Owners, run.RegradedFrom = was.Created, was.Galley, was.Warnings, was.Owners, was.RegradedFrom
	run.ID, run.EarlierRuns, run.Revision = was.ID, was.EarlierRuns, cmp.Or(run.Revision, was.Revision)
	if !samePackages && r.Rerun == nil {
		s.warnings.Add("", errors.New("the recipes have changed since the run began, but they give the same plans"))
		run.Recipes = was.Recipes // by which its shards know each other
	}
	return refused.Err()
}

// neverRan is true of a task that was excluded before its first attempt. Its stored plan may be a peer's.
func (e *earlier) neverRan(id string) bool {
	return slices.ContainsFunc(e.Run.Excluded, func(task results.Task) bool {
		if task.ID != id {
			return false
		}
		_, err := os.Stat(filepath.Dir(e.AttemptDir(task, 1)))
		return errors.Is(err, fs.ErrNotExist)
	})
}

// warnOfNewEndpoint leaves a trace in the run, whose own record has only the latest address.
func (s *Planner) warnOfNewEndpoint(r *Ready) {
	if s.opts.Reuse == "" || s.earlier.Run.Settings == nil { // version 1 did not store it
		return
	}
	was := s.earlier.Run
	before := cmp.Or(was.Endpoint, was.Settings.ModelBaseURL)
	if before == r.Run.Endpoint || was.Request.Model.ID == "" || s.gradesOnly() {
		return
	}
	made := 0
	for _, task := range r.Run.Tasks {
		for number := 1; number <= was.K && !slices.Contains(r.Rerun, r.Task(task.ID)); number++ {
			if a, _ := s.earlier.Attempt(task, number); a.TurnEnded() || a.Usage.Steps > 0 {
				made++
			}
		}
	}
	if made > 0 {
		const usual = "the vendor's own"
		warning := fmt.Sprintf("a resume changed the model's address from %s to %s, after %d of the run's attempts: its score may mix two services",
			cmp.Or(before, usual), cmp.Or(r.Run.Endpoint, usual), made)
		s.events.Warn(warning)
		r.Run.Warnings = append(r.Run.Warnings, warning)
	}
}

func shardOf(run results.Run) string {
	if run.Shard == nil {
		return "not a shard"
	}
	return fmt.Sprintf("shard %d/%d", run.Shard.Index, run.Shard.Count)
}

// planChanges returns what differs between a stored plan and today's and bears on a score. It shows no secret, though
// the folder of an earlier galley may hold some.
func planChanges(stored, now plan.Plan) []plan.Change {
	before, _ := stored.Values().Redact()
	after, _ := now.Values().Redact()
	return slices.DeleteFunc(plan.Diff(before, after), func(c plan.Change) bool {
		// An earlier galley dropped a verifier's zero, which is the same only where the agent's value is zero too.
		sameAsAgents := c.Field[0] == "verifier" && c.Old == nil && plan.Show(c.New) == plan.Show(now.Get(c.Field[1:]))
		return c.Field[0] == "recipes" || sameAsAgents || plan.Alike(c.Old, c.New)
	})
}

// checkInputs refuses a change to what the agent read if that was judged. Any other attempt whose prediction has changed
// starts again.
func (s *Planner) checkInputs(r *Ready) error {
	if s.earlier == nil || s.gradesOnly() {
		return nil
	}
	was, now := s.earlier.Run, s.earlier.Run
	now.Inputs = r.Run.Inputs
	var refused problem.List
	for _, difference := range results.Differences(was, now) {
		refused.Add("", fmt.Errorf("cannot resume %s, as an input has changed: %s", was.ID, difference))
	}
	for _, task := range r.Run.Excluded { // its attempts are still those of the prediction that it had
		if digest := was.Inputs.Predictions[task.ID]; now.Inputs.Predictions != nil {
			now.Inputs.Predictions[task.ID] = digest
		}
	}
	for _, t := range r.Tasks {
		before := was.Inputs.Predictions[t.ID]
		if before == now.Inputs.Predictions[t.ID] || slices.Contains(r.Rerun, t) {
			continue
		}
		r.Restart = append(r.Restart, t)
		for number := 1; number <= was.K && before != ""; number++ {
			if earlier, _ := s.earlier.Attempt(t.Task, number); earlier.Score != nil {
				refused.Add(t.ID, fmt.Errorf("cannot resume %s, as a prediction that it has judged has changed: "+
					"put it back, or grade the new one with --rerun", was.ID))
			}
		}
	}
	return refused.Err()
}

// checkAttempts reads those of a run that is resumed.
func (s *Planner) checkAttempts(ctx context.Context, r *Ready) error {
	if s.opts.Reuse == "" {
		return nil
	}
	afresh := map[*attempt.Task]bool{}
	for _, t := range slices.Concat(r.Rerun, r.Restart) {
		afresh[t] = true
	}
	var refused problem.List
	var todo []*attempt.Task
	for _, t := range r.Tasks {
		if afresh[t] || s.readAttempts(r, t, &refused) {
			todo = append(todo, t)
		}
	}
	return cmp.Or(refused.Err(), s.checkImages(ctx, r, todo))
}

// checkImages refuses a resume whose attempts would get other images than the results so far had. It sees the images
// that plans name and that are at hand. The rest are checked as their sandboxes start.
func (s *Planner) checkImages(ctx context.Context, r *Ready, todo []*attempt.Task) error {
	finder, ok := r.Provider.(providers.ImageFinder)
	if !ok {
		return nil
	}
	checked := map[string]bool{}
	for _, t := range todo {
		for _, spec := range t.Specs(nil) {
			name := spec.Plan.Image
			if checked[name] || !r.Images.Has(s.secrets.String(name)) {
				continue
			}
			checked[name] = true
			found, atHand := finder.FindImage(ctx, name)
			if !atHand {
				continue
			}
			if err := r.Images.Add(results.Attempt{Task: t.ID, Images: []results.Image{attempt.ImageRecord(found, s.secrets)}}); err != nil {
				return fmt.Errorf("cannot resume %s, as %w; %s", r.Run.ID, err, attempt.ImageAdvice)
			}
		}
	}
	return nil
}

// readAttempts adds to r.Images those of a task's results and turns that stand, and reports whether it has more to run.
func (s *Planner) readAttempts(r *Ready, t *attempt.Task, refused *problem.List) (more bool) {
	for number := 1; number <= r.Run.K; number++ {
		earlier, _ := s.earlier.Attempt(t.Task, number)
		a := attempt.New(t, s.earlier.Files(t.Task, number), earlier)
		if a.Next != attempt.Nothing {
			more, earlier.Images = true, a.TurnImages
		}
		if a.Lost != nil {
			refused.Add(t.ID, fmt.Errorf("cannot grade an attempt, as %w; put it back, or give the task new attempts with --rerun", a.Lost))
		}
		if r.Run.RegradedFrom != "" { // its turns were another run's, and may have had the images that it was to mend
			if a.Next != attempt.Nothing || earlier.Previous == nil {
				continue
			}
			slices.Reverse(earlier.Images) // the grading's come last, and the first of a name is the one that counts
		}
		_ = r.Images.Add(earlier) // what is stored stands
	}
	return more
}
