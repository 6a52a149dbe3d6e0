package planner

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/galley/galley/engine/internal/catalog"
	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/recipe"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// What the packages have to say of the plans, and what the user is told where one has less effect than it seems to.

// checkPackages refuses parameters that do not suit the packages, and warns of recipes and checks that will not run.
func (s *Planner) checkPackages(recipes *recipe.Registry) error {
	for _, dir := range recipes.TurnedOff() {
		s.warnings.Add("", fmt.Errorf("--recipe turns off every recipe of %s: --with-recipe and --no-recipe add or drop one, "+
			"and leave the rest", dir))
	}
	for _, check := range recipes.UnlistedChecks() {
		s.warnings.Add("", errors.New(check.Unheeded()))
	}
	for _, r := range slices.Concat(recipes.Recipes(), recipes.Checks()) {
		if !r.Builtin && r.Enabled && !r.For(s.request) {
			s.warnOfUnknownIDs(r)
		}
	}
	var refused problem.List
	for _, err := range recipes.CheckParams(s.private.RecipeParams) {
		refused.Add("", err)
	}
	return refused.Err()
}

// warnOfUnknownIDs says so if a recipe or check that is passed over lists a benchmark or a provider that no run can have.
func (s *Planner) warnOfUnknownIDs(r recipe.Info) {
	warn := func(err error) {
		if err != nil {
			s.warnings.Add("", fmt.Errorf("%s is passed over: %w", r.Subject(), err))
		}
	}
	for _, id := range r.Benchmarks {
		b, err := s.catalog.Benchmark(id)
		if id == catalog.OfRows {
			continue
		}
		if err == nil && b.ID != id && b.ID == s.benchmark.ID {
			err = fmt.Errorf("%q is an alias: write %q", id, b.ID)
		}
		warn(err)
	}
	for _, id := range r.Providers {
		if _, err := providers.Lookup(id, s.opts.Drivers...); id != recipe.CustomProviders {
			warn(err)
		}
	}
}

// hearing is what the packages have said of tasks.
type hearing struct{ objections, warnings remarks }

func (s *Planner) hear(jobs []*recipe.Job, h *hearing) {
	for _, job := range jobs {
		for _, w := range job.Overruled {
			h.warnings.add(job.Task.ID, recipe.Remark{From: fmt.Sprintf("recipe %q set %s", w.Recipe, w.Field)},
				func() string { return overruled(w) })
		}
		for _, r := range job.Warnings {
			h.warnings.add(job.Task.ID, r, func() string { return s.scrub(r.From + r.Text) })
		}
		for _, r := range job.Objections {
			h.objections.add(job.Task.ID, r, func() string { return r.From + r.Text + whoWrote(job.Draft, r.Text) })
		}
	}
}

// object adds the checks' objections to refused.
func (h *hearing) object(refused *problem.List) {
	for _, p := range h.objections.problems() {
		err := errors.New(p.Message)
		for _, task := range p.Tasks {
			refused.Add(task, err)
		}
	}
}

func overruled(w plan.Write) string {
	return fmt.Sprintf("%s:%d: recipe %q sets %s, but your own value stands: give yours under defaults in the config "+
		"to let recipes change it", w.File, w.Line, w.Recipe, w.Field)
}

// whoWrote names the writer of the field that a check's message is about: the one whose value it quotes, or else whose
// name it has. It returns "" if there is none.
func whoWrote(d plan.Draft, message string) string {
	values := strings.FieldsFunc(message, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',;()[]`, r) })
	words := strings.FieldsFunc(message, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	standing := slices.DeleteFunc(d.Writes(), func(w plan.Write) bool {
		return w.Overruled || w.Value == nil || plan.Show(d.Get(w.Field)) != plan.Show(w.Value)
	})
	for _, isAbout := range []func(plan.Write) bool{
		func(w plan.Write) bool {
			text, _ := w.Value.(string)
			return len(text) > 3 && slices.Contains(values, text)
		},
		func(w plan.Write) bool { return slices.Contains(words, w.Field[len(w.Field)-1]) },
		func(w plan.Write) bool { return w.By == plan.ByRecipe && slices.Contains(words, w.Field[0]) },
	} {
		for _, w := range slices.Backward(standing) {
			if isAbout(w) && w.By == plan.ByDefault {
				return ""
			} else if isAbout(w) {
				return fmt.Sprintf("; %s was set by %s", w.Field, writer(w.Origin))
			}
		}
	}
	return ""
}

func writer(o plan.Origin) string {
	switch o.By {
	case plan.ByUser:
		return "you"
	case plan.ByRecipe:
		return o.String()
	}
	return "the " + o.String()
}

// remarks groups what is said of tasks by the line that says it. A line that names each task's image has one cause and a
// text for each task, so past a few texts the first stands for them all.
type remarks struct {
	causes []*cause
	byFrom map[string]*cause
}

type cause struct {
	// texts has one for each of the first few problems.
	texts    []string
	problems []problem.Problem
	tasks    []string
}

const maxTextsOfACause = 5

// add calls message only for a remark that may be shown. One task's remarks are added before the next task's.
func (g *remarks) add(task string, r recipe.Remark, message func() string) {
	c := g.byFrom[r.From]
	if c == nil {
		if g.byFrom == nil {
			g.byFrom = map[string]*cause{}
		}
		c = &cause{}
		g.byFrom[r.From], g.causes = c, append(g.causes, c)
	}
	c.tasks = appendOnce(c.tasks, task)
	if at := slices.Index(c.texts, r.Text); at >= 0 {
		c.problems[at].Tasks = appendOnce(c.problems[at].Tasks, task)
	} else if len(c.texts) <= maxTextsOfACause {
		c.texts, c.problems = append(c.texts, r.Text), append(c.problems, problem.Problem{Message: message(), Tasks: []string{task}})
	}
}

func appendOnce(tasks []string, task string) []string {
	if len(tasks) > 0 && tasks[len(tasks)-1] == task {
		return tasks
	}
	return append(tasks, task)
}

func (g *remarks) problems() (all []problem.Problem) {
	for _, c := range g.causes {
		if len(c.problems) > maxTextsOfACause {
			all = append(all, problem.Problem{Message: c.problems[0].Message + ", and the like", Tasks: c.tasks})
		} else {
			all = append(all, c.problems...)
		}
	}
	return all
}
