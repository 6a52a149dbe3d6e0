package engine

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/galley/galley/engine/plan"
)

// expandEnv resolves the ${VAR} templates among a task's variables. A task could name any secret of the host, so it
// reads only what the user allows, with --allow-env or by writing that template in --env-params.
func (s *session) expandEnv(env map[string]string) (map[string]string, error) {
	expanded := maps.Clone(env)
	usersOwn, _ := s.EnvParams["env"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(env)) {
		t, ok := plan.ParseTemplate(env[key])
		if !ok {
			continue
		}
		allowed := slices.Contains(s.AllowEnv, t.Name) || usersOwn[key] == env[key]
		value, isSet := os.LookupEnv(t.Name)
		switch {
		case allowed && isSet:
			expanded[key] = cmp.Or(value, t.Default)
			if _, secrets := (plan.Params{key: value, t.Name: value}).Redact(); len(secrets) > 0 {
				s.secrets.Add(value)
			}
		case t.HasDefault:
			expanded[key] = t.Default
		case allowed:
			return nil, fmt.Errorf("the variable %s is to be read from the host's %s, which is not set", key, t.Name)
		default:
			return nil, fmt.Errorf("the variable %s is to be read from the host's %s: pass --allow-env %[2]s if the task may have it",
				key, t.Name)
		}
	}
	return expanded, nil
}

var embeddedTemplate = regexp.MustCompile(`\$\{[^}]*\}`)

// expandFlag resolves each ${VAR} in a value that the user typed.
func expandFlag(flag, value string) (expanded string, err error) {
	expanded = embeddedTemplate.ReplaceAllStringFunc(value, func(text string) string {
		t, ok := plan.ParseTemplate(text)
		if !ok {
			return text
		}
		if os.Getenv(t.Name) == "" && !t.HasDefault {
			err = fmt.Errorf("%s: the variable %s is not set", flag, t.Name)
		}
		return cmp.Or(os.Getenv(t.Name), t.Default)
	})
	return strings.TrimSpace(expanded), err // a key read from a file often ends in a new line
}

// livePlan returns the plan that sandboxes get: with the user's secrets and the host's variables, which no stored or
// printed plan has, and with the variables that every task may rely on.
func (s *session) livePlan(draft plan.Draft) (plan.Plan, error) {
	var err error
	for _, secret := range s.hidden {
		if draft, err = draft.SetField(plan.Origin{By: plan.ByUser}, secret.Field, secret.Value); err != nil {
			return plan.Plan{}, err
		}
	}
	p := draft.Plan()
	env, err := s.expandEnv(p.Env)
	p.Env = map[string]string{"GALLEY_LOGS_DIR": "$GALLEY_ROOT/logs", "GALLEY_TESTS_DIR": "$GALLEY_ROOT/tests"}
	maps.Copy(p.Env, env)
	return p, err
}
