package swebench

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/formats"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

type definition struct {
	*dataset
	instance
	place string
}

// stow returns what stands in for an entry that has loaded.
func (d *dataset) stow(entry formats.Entry) formats.Entry {
	t := entry.Task.(*definition)
	place := t.place
	remake := func(in instance) task.Task { return &definition{dataset: d, instance: in, place: place} }
	return formats.Stow(d.req.Stowage, entry, t.instance, remake, d.Supports)
}

func (d *dataset) Supports(s task.Setting) error {
	switch p := s.Plan; {
	case s.Provider.OnHost && (d.pro || d.params.NeedsImage):
		return fmt.Errorf("%s needs each task's image, and %s", d.req.Benchmark, s.Provider.LacksImages(providers.Spec{Plan: s.Plan}))
	case p.Workspace.Repo == "" || p.Workspace.Prepare == "":
		return errors.New("the plan does not say where the repository is: enable the built-in recipes " +
			"(--recipe builtin), or set workspace.repo and workspace.prepare")
	case s.Provider.OnHost && p.Workspace.Prepare != plan.GitClone:
		return fmt.Errorf(`%s has no image to hold the repository: workspace.prepare must be "git_clone"`, s.Provider.ID)
	case d.pro && p.Workspace.Prepare == plan.GitClone:
		return fmt.Errorf(`%s's scripts need the repository that its images hold: "git_clone" is not `+
			`supported as prepare_mode or workspace.prepare`, d.req.Benchmark)
	}
	return s.CheckReplaceable("files of the repository", s.Plan.Workspace.Repo)
}

// check also fetches what the task lacks.
func (t *definition) check(ctx context.Context, p plan.Plan) error {
	err := t.checkFields(p)
	if err == nil {
		_, err = t.judge(ctx)
	}
	if err == nil && p.Workspace.Prepare == plan.GitClone {
		_, err = t.history(ctx)
	}
	if _, shared := errors.AsType[fetchError](err); shared {
		return err // preflight reports it once
	} else if err != nil {
		return fmt.Errorf("%s: %w", t.place, err)
	}
	return nil
}

func (t *definition) Step(ctx context.Context, s task.Setting) (task.Step, error) {
	if !s.Checked {
		if err := t.check(ctx, s.Plan); err != nil {
			return nil, err
		}
	}
	brief := task.Brief{ByPatch: true, Statement: t.statement(), Solution: task.Solution{Patch: t.Patch}}
	brief.Prompts = []string{prompt(brief.Statement, s)}
	if t.Patch == "" {
		brief.Solution.Err = fmt.Errorf("%s: the row has no reference patch", t.place)
	}
	return &step{definition: t, Setting: s, brief: brief}, nil
}

// step is a task under its plan.
type step struct {
	*definition
	task.Setting
	brief task.Brief
}

func (s *step) Brief() (task.Brief, error) { return s.brief, nil }

func (*step) Needs() []string { return []string{results.PatchFile} }

func (t *definition) checkFields(p plan.Plan) error {
	var missing []string
	need := func(key string, present bool) {
		if !present {
			missing = append(missing, key)
		}
	}
	cloned := p.Workspace.Prepare == plan.GitClone
	need("problem_statement", strings.TrimSpace(t.Statement) != "")
	need("repo", t.Repo != "" || !cloned)
	need("base_commit", t.BaseCommit != "" || !cloned && !t.pro)
	need("FAIL_TO_PASS", t.FailToPass != nil)
	need("PASS_TO_PASS", t.PassToPass != nil)
	if t.pro {
		need("before_repo_set_cmd", t.BeforeTests != "")
		need("selected_test_files_to_run", t.TestFiles != nil)
	} else {
		need("eval_script", t.EvalScript != "")
		need("log_parser", t.LogParser != "")
	}
	switch {
	case slices.Equal(missing, []string{"eval_script", "log_parser"}):
		return fmt.Errorf("the row is of the older form, with no eval_script or log_parser, so it can be planned but "+
			`not run: leave out --path, repo_id and revision to fetch the present rows of %s`, t.req.Benchmark)
	case t.pro && strings.Contains(t.BeforeTests, "/tests/test_patch.patch"):
		return errors.New("the row is of SWE-bench Pro's version 2, and swebench_pro has version 1's images and scripts: " +
			"leave out --path, split and revision to fetch version 1")
	case missing != nil:
		return fmt.Errorf("the row can be planned but not run, for it has no %s: give whole rows, or leave out --path "+
			"to fetch them", strings.Join(missing, ", "))
	case len(t.FailToPass)+len(t.PassToPass) == 0:
		return errors.New("FAIL_TO_PASS and PASS_TO_PASS are both empty, so any patch would pass")
	}
	return nil
}

func (t *definition) statement() string {
	text := t.Statement
	if t.pro && t.Requirements != "" {
		text += "\n\nRequirements:\n" + t.Requirements
	}
	if t.pro && t.Interface != "" {
		text += "\n\nNew interfaces introduced:\n" + t.Interface
	}
	return text
}

func prompt(statement string, s task.Setting) string {
	where := " at " + s.Plan.Workspace.Repo
	if s.Provider.OnHost {
		where = "" // its real path is not known until the sandbox starts
	}
	return fmt.Sprintf(`Resolve the issue below in the repository%s, which is your working directory.

<issue>
%s
</issue>

Edit the source files in place. What you change in the repository is your answer, whether or not you commit it, so
remove any scratch files when you are done. It will be checked by tests that you cannot see; you need not write any.
`, where, strings.TrimSpace(statement))
}

// Digest is of what the row means, so it is the same from any file format.
func (t *definition) Digest() (string, error) {
	content := []any{t.instance}
	if t.pro {
		version, err := t.scriptsVersion()
		if err != nil {
			return "", err
		}
		content = append(content, version)
	}
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(content)
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

// judge checks and fetches what grading needs.
func (t *definition) judge(ctx context.Context) (judge, error) {
	if t.pro {
		return t.proJudge(ctx)
	}
	if evalType := cmp.Or(t.EvalType, passAndFail); evalType != passAndFail {
		return nil, fmt.Errorf("the eval_type %.80q is not supported, only %q", evalType, passAndFail)
	}
	return t.scriptJudge()
}
