package planner

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/plan"
)

// A task has two plans. Its draft has no secret, and is what galley prints and stores. Its private plan has them all,
// and is what preflight checks and sandboxes get.

// texts is a map of a plan's whose text a sandbox or its build gets as it is.
type texts struct {
	at    plan.Path
	texts map[string]string
}

var textFields = [...]plan.Path{{"build", "args"}, {"files"}, {"setup"}, {"verifier", "files"}, {"verifier", "setup"}, {"verifier", "env"}}

// textsOf returns all of those but the plan's own env.
func textsOf(p plan.Plan) (all [len(textFields)]texts) {
	for i, entries := range [...]map[string]string{p.Build.Args, p.Files, p.Setup, p.Verifier.Files, p.Verifier.Setup, p.Verifier.Env} {
		all[i] = texts{textFields[i], entries}
	}
	return all
}

// canHoldSecret reports whether a field's value is free text.
func canHoldSecret(field plan.Path) bool {
	return slices.Contains([]string{"env", "harness_params", "provider_params"}, field[0]) || isServiceText(field) ||
		slices.ContainsFunc(textFields[:], func(at plan.Path) bool { return slices.Equal(at, field[:len(field)-1]) })
}

// publicRequest returns the request without its secrets, which are hidden from now on.
func (s *Planner) publicRequest(req plan.Request, refused *problem.List) plan.Request {
	for _, c := range []struct {
		flag   string
		params *plan.Params
	}{
		{"--benchmark-params", &req.Benchmark.Params}, {"--harness-params", &req.Harness.Params},
		{"--model-params", &req.Model.Params}, {"--env-params", &req.Environment.Params},
		{"--recipe-params", &req.RecipeParams}, {"the config's defaults", &req.Defaults},
	} {
		_, secrets := c.params.Redact()
		for _, secret := range secrets {
			// As in a printed resume command. Of an earlier run's request, recall has seen to those that are needed.
			if strings.Contains(secret.Value.(string), plan.Redacted) && !s.gradesOnly() && !s.plansOnly {
				refused.Add("", fmt.Errorf("%s: %s: put the secret back in place of %s", c.flag, secret.Field, plan.Redacted))
			}
		}
		*c.params = s.secrets.AddFrom(*c.params)
	}
	return req
}

// findHidden notes which of the user's values the recipes see redacted.
func (s *Planner) findHidden() error {
	public, publicErr := plan.NewDraft(s.request, plan.Task{})
	private, privateErr := plan.NewDraft(s.private, plan.Task{})
	s.users = private.Plan()
	s.hidden = plan.Diff(public.Plan().Values(), s.users.Values())
	return cmp.Or(privateErr, publicErr)
}

// splitSecrets makes a task's two plans of the draft that the recipes left, which has their secrets and the task's own,
// but not the user's.
func (s *Planner) splitSecrets(t *Planned) (err error) {
	if t.private, err = s.withUsersSecrets(t); err != nil {
		return err
	}
	writes, changed := t.Draft.Writes(), false
	for i, w := range writes {
		if canHoldSecret(w.Field) && w.By != plan.ByUser && w.By != plan.ByConfig {
			writes[i].Value = s.secrets.AddFromField(w.Field, w.Value)
			changed = changed || !reflect.DeepEqual(writes[i].Value, w.Value)
		}
	}
	for i, w := range writes { // a secret may also stand under a name that does not give it away
		if canHoldSecret(w.Field) {
			writes[i].Value = s.secrets.InField(w.Value)
			changed = changed || !reflect.DeepEqual(writes[i].Value, w.Value)
		}
	}
	if !changed {
		return nil
	}
	p := t.Draft.Plan()
	t.private = cmp.Or(t.private, &p)
	t.Draft = plan.Snapshot{
		Plan: plan.Plan{Task: p.Task, Provider: p.Provider, Recipes: p.Recipes}, Dockerfiles: t.Draft.Snapshot().Dockerfiles,
	}.Draft()
	for _, w := range writes {
		if t.Draft, err = t.Draft.SetField(w.Origin, w.Field, w.Value); err != nil {
			return err
		}
	}
	return nil
}

// withUsersSecrets puts the user's secrets back: in their own fields, and wherever a recipe has copied a whole value that
// it saw redacted in part, such as a proxy's address. It returns nil if there is none to put back.
func (s *Planner) withUsersSecrets(t *Planned) (private *plan.Plan, err error) {
	draft := t.Draft
	restore := func(field plan.Path, value any) {
		if err == nil {
			draft, err = draft.SetField(plan.Origin{By: plan.ByUser}, field, value)
			private = new(draft.Plan())
		}
	}
	for _, text := range redactedTexts(draft.Plan()) {
		if whole, ok := s.hiddenAs(text.Value.(string)); ok {
			restore(text.Field, whole)
		}
	}
	for _, secret := range s.hidden {
		// A default may have been replaced since, and a recipe's parameter has no field.
		if secret.Field != nil && reflect.DeepEqual(t.Draft.Get(secret.Field), secret.Old) {
			restore(secret.Field, secret.New)
		}
	}
	if err != nil || s.plansOnly {
		return private, err
	}
	for _, text := range redactedTexts(draft.Plan()) {
		field := text.Field
		if field[0] != "env" {
			return nil, s.refuseRedacted(t, field)
		}
		s.warnings.Add(t.ID, fmt.Errorf("the sandbox gets %s with %s in it: a recipe cannot read a secret of yours, "+
			"but can name it as ${VAR} if you pass --allow-env VAR", field, plan.Redacted))
	}
	return private, nil
}

// redactedTexts returns each text for a sandbox that has [plan.Redacted] in it.
func redactedTexts(p plan.Plan) (found []plan.Leaf) {
	others := textsOf(p)
	for _, field := range append(append(others[:], texts{plan.Path{"env"}, p.Env}), serviceTexts(p)...) {
		for key, text := range field.texts {
			if strings.Contains(text, plan.Redacted) {
				found = append(found, plan.Leaf{Field: append(slices.Clip(field.at), key), Value: text})
			}
		}
	}
	slices.SortFunc(found, func(a, b plan.Leaf) int { return slices.Compare(a.Field, b.Field) })
	return found
}

// hiddenAs returns the one value of the user's that recipes see as this text.
func (s *Planner) hiddenAs(text string) (whole any, ok bool) {
	for _, secret := range s.hidden {
		if secret.Old == any(text) {
			if ok && whole != secret.New {
				return nil, false
			}
			whole, ok = secret.New, true
		}
	}
	return whole, ok && text != plan.Redacted
}

func (s *Planner) refuseRedacted(t *Planned, field plan.Path) error {
	for _, w := range slices.Backward(t.Draft.Writes()) {
		if slices.Equal(w.Field, field) && w.By == plan.ByRecipe && !w.Overruled {
			return fmt.Errorf("%s would reach the sandbox with %s in it, as %s cannot read a secret of yours: "+
				"have a setup command read it from a variable of env", field, plan.Redacted, w.Origin)
		}
	}
	return fmt.Errorf("%s would reach the sandbox with %s in it: give its secret again", field, plan.Redacted)
}

// scrub takes out of a message the known secrets, and any that its own words give away, as a recipe's may.
func (s *Planner) scrub(message string) string {
	public, _ := plan.Params{"": s.secrets.String(message)}.Redact()
	return public[""].(string)
}

// refusal makes of any error a [*problem.Refusal] that shows no secret.
func (s *Planner) refusal(err error) error {
	if err == nil {
		return nil
	}
	refused := problem.Refuse(err)
	for i, p := range refused.Problems {
		refused.Problems[i].Message = s.scrub(p.Message)
	}
	return refused
}
