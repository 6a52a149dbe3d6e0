package planner

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/internal/recipe"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// checkPlan checks a finished plan against what its provider, harness and task can do, and reports whether it passed.
func (s *Planner) checkPlan(t *Planned, recipes *recipe.Registry, refused *problem.List) bool {
	p := t.Private()
	s.warnOfUnread(p)
	var errs []error
	if !s.turnLacksSandbox(t) || !t.NoVerifierSandbox {
		errs = s.checkSandboxes(t, recipes)
	}
	if s.harness.CheckParams != nil {
		if err := s.harness.CheckParams(p.HarnessParams); err != nil {
			errs = append(errs, t.blame(fmt.Errorf("harness_params for %s: %w", s.harness.ID, err)))
		}
	}
	if t.Task != nil {
		errs = append(errs, t.Task.Supports(task.Setting{Plan: p, Provider: s.provider}))
	}
	for _, err := range errs {
		refused.Add(t.ID, err)
	}
	return errors.Join(errs...) == nil
}

func (s *Planner) turnLacksSandbox(t *Planned) bool {
	return t.NoTurnSandbox || s.harness.NoSandbox || s.gradesOnly()
}

func (s *Planner) checkSandboxes(t *Planned, recipes *recipe.Registry) []error {
	p := t.Private()
	errs := []error{s.checkSource(p, recipes), s.checkSharedVerifier(t, p)}

	sandboxes := []plan.Plan{p}
	if t.Fresh && s.turnLacksSandbox(t) {
		sandboxes[0] = p.ForVerifier()
	} else if !reflect.ValueOf(p.Verifier).IsZero() && !t.NoVerifierSandbox {
		sandboxes = append(sandboxes, p.ForVerifier())
	}
	if err := s.checkSwitch(t, sandboxes[0]); err != nil {
		errs, sandboxes[0] = append(errs, err), plan.AtStart(p) // so that the agent's network is not refused twice
	}
	for _, sandbox := range sandboxes {
		if err := s.checkDockerfile(t, sandbox); err != nil {
			errs = append(errs, t.blame(err))
			continue
		}
		errs = append(errs, s.checkServiceFiles(t, sandbox)...)
		spec := providers.Spec{Plan: sandbox, TaskDir: t.Dir, UsersResources: s.opts.EnvParams["resources"] != nil}
		found := s.provider.CheckPart(p, spec)
		s.warnings.AddEach(t.ID, found.Warnings)
		errs = append(errs, s.checkSetupNetwork(t, spec, found))
		for _, message := range found.Refusals {
			errs = append(errs, t.blame(errors.New(message)))
		}
	}
	if errors.Join(errs...) == nil { // consent is not worth asking for a plan that cannot run
		errs = append(errs, s.checkConsent(t)...)
	}
	return errs
}

// blame adds to a refusal the line of the user's own recipe that last wrote a field which the refusal names.
func (t *Planned) blame(refusal error) error {
	for _, w := range slices.Backward(t.Draft.Writes()) {
		outside := slices.ContainsFunc(t.Recipes, func(s plan.Step) bool { return s.Recipe == w.Recipe && !s.Builtin })
		if outside && !w.Overruled && w.Value != nil && namesField(refusal.Error(), w.Field) {
			return fmt.Errorf("%w; %s was set by %s", refusal, w.Field, w.Origin)
		}
	}
	return refusal
}

func namesField(message string, field plan.Path) bool {
	last := field[len(field)-1]
	if len(field) > 1 && slices.Contains([]string{"setup", "files", "build", "mounts", "services"}, field[0]) {
		// Their keys are free text, so a message names one entry by its path, or all of a kind as providers list them.
		kind, entry := field[0], field[:2].String()
		if kind == "mounts" {
			kind += "." + last
		}
		return strings.Contains(message, "the plan's "+kind) || strings.Contains(message, entry+":") || strings.Contains(message, entry+" ") ||
			kind == "services" && strings.Contains(message, entry+".")
	}
	words := strings.FieldsFunc(strings.ToLower(message), func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	return slices.Contains(words, strings.ToLower(last))
}

func (s *Planner) checkSource(p plan.Plan, recipes *recipe.Registry) error {
	if key, _ := p.Kind(); key != "" || len(s.provider.Sources) == 0 {
		return nil
	}
	leftOut := ""
	for _, r := range recipes.Recipes() {
		if r.Builtin && r.Default && !r.Enabled && r.For(s.request) {
			leftOut = r.ID
			break // a family ends with the recipe for drivers' own providers, which lists none
		}
	}
	const pass = `pass --env-params '{"image": "IMAGE"}'`
	if leftOut != "" && len(s.opts.NoRecipes) > 0 {
		return fmt.Errorf("the plan has no image: the built-in %s, which sets one, is turned off; drop its --no-recipe, or %s",
			leftOut, pass)
	} else if leftOut != "" {
		return fmt.Errorf("the plan has no image: --recipe left out the built-in %s, which sets one; add --recipe builtin, or %s",
			leftOut, pass)
	}
	return fmt.Errorf("the plan has no image for %s to start: %s, or set one in a recipe", s.provider.ID, pass)
}

// checkSharedVerifier refuses what would need a second sandbox, for a task that is graded in the agent's.
func (s *Planner) checkSharedVerifier(t *Planned, p plan.Plan) error {
	if t.Fresh {
		return nil
	}
	const shared = "the task is graded in the agent's sandbox, so "
	switch v := p.ForVerifier(); {
	case v.Source != p.Source:
		return errors.New(shared + "the verifier cannot have a source of its own")
	case v.User == "" && p.User != "":
		return errors.New(shared + "an empty verifier.user cannot stand for the image's own: name that user")
	case !reflect.DeepEqual(v.Resources, p.Resources):
		return errors.New(shared + "the verifier cannot have resources of its own")
	case !maps.Equal(v.Mounts, p.Mounts):
		return errors.New(shared + "the verifier cannot have mounts of its own")
	case !maps.Equal(v.Files, p.Files):
		return errors.New(shared + "the verifier cannot have files of its own")
	case !maps.Equal(v.Setup, p.Setup):
		return errors.New(shared + "the verifier cannot have a setup of its own")
	case p.Verifier.Services != nil || !p.Verifier.Main.IsZero() || slices.Contains(p.Verifier.Zeros, "services"):
		return errors.New(shared + "the verifier cannot have services or a main of its own")
	case !plan.SameNetwork(v.Network, p.Network) && s.provider.CannotSwitch(p) != "":
		return errors.New(shared + "the verifier's network cannot differ: " + s.provider.CannotSwitch(p))
	}
	return nil
}
