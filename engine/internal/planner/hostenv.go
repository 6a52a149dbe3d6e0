package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/problem"
	"github.com/galley/galley/engine/plan"
)

// The ${VAR} templates that read the host's variables. Whatever they read is a secret. A task or a recipe could name
// any variable, so it reads only what the user allows, with --allow-env or by writing that template themselves.

var embeddedTemplate = regexp.MustCompile(`\$\{[^}]*\}`)

// variableError is for want of a variable of the host's, and so no fault of a task's files.
type variableError struct{ error }

// readHost resolves a template. place says where it stands, for messages.
func (s *Planner) readHost(place string, t plan.Template, isUsers bool) (string, error) {
	allowed := isUsers || slices.Contains(s.opts.AllowEnv, t.Name)
	value, isSet := os.LookupEnv(t.Name)
	switch {
	case allowed && isSet:
		s.secrets.AddNamed(t.Name, value)
		return cmp.Or(value, t.Default), nil
	case t.HasDefault:
		s.warnIfWithheld(t, isUsers)
		return t.Default, nil
	case allowed:
		return "", variableError{fmt.Errorf("%s is to be read from the host's %s, which is not set", place, t.Name)}
	}
	return "", notAllowed(place, t)
}

func notAllowed(place string, t plan.Template) error {
	return variableError{fmt.Errorf("%s is to be read from the host's %s: pass --allow-env %[2]s if the task may have it", place, t.Name)}
}

// Foretell adds a warning for each template in these plans that a run would refuse for want of consent. Planning reads none.
func (s *Planner) Foretell(tasks []*Planned, warnings *problem.List) {
	for _, t := range tasks {
		found := s.unallowed(t.Private())
		for _, place := range sortedKeys(found) {
			warnings.Add(t.ID, fmt.Errorf("a run will be refused, as %w", notAllowed(place, found[place])))
		}
	}
}

// unallowed returns those templates by their place.
func (s *Planner) unallowed(p plan.Plan) map[string]plan.Template {
	others := textsOf(p)
	found := map[string]plan.Template{}
	for _, field := range append(append(others[:], texts{plan.Path{"env"}, p.Env}), serviceTexts(p)...) {
		for key, text := range field.texts {
			template, ok := plan.ParseTemplate(text)
			if !ok || template.HasDefault || field.at[len(field.at)-1] == "setup" || slices.Contains(s.opts.AllowEnv, template.Name) {
				continue
			}
			if at := append(slices.Clip(field.at), key); s.users.Get(at) != any(text) {
				found[at.String()] = template
			}
		}
	}
	return found
}

// warnIfWithheld warns of a variable that the host has and a task does not get. It does so once, in preflight, though
// each attempt asks again.
func (s *Planner) warnIfWithheld(t plan.Template, isUsers bool) {
	value := os.Getenv(t.Name)
	if isUsers || slices.Contains(s.opts.AllowEnv, t.Name) || value == "" || value == t.Default || !t.HasDefault {
		return
	}
	if _, warned := s.withheld.LoadOrStore(t.Name, true); !warned {
		s.warnings.Add("", fmt.Errorf("the host's %s is withheld, so the tasks that ask for it get their default: "+
			"pass --allow-env %[1]s if they may have it", t.Name))
	}
}

// everyShells are the variables that a text may well mean as the sandbox's own, though the host has them too.
var everyShells = strings.Fields("HOME HOSTNAME LANG LC_ALL LD_LIBRARY_PATH LOGNAME OLDPWD PATH PWD PYTHONPATH SHELL SHLVL TERM TMPDIR TZ USER")

// warnOfUnread warns of the templates in a plan that will not read the host's variable.
func (s *Planner) warnOfUnread(p plan.Plan) {
	const rule = "a variable of the host's is read only where it is the whole value"
	for _, name := range sortedKeys(p.Env) {
		if template, ok := plan.ParseTemplate(p.Env[name]); ok {
			s.warnIfWithheld(template, s.users.Env[name] == p.Env[name])
		} else if inside := embeddedTemplate.FindString(s.users.Env[name]); inside != "" && !plan.NamesHeaders(name) {
			s.warnings.Add("", fmt.Errorf("the sandbox gets env.%s with %s in it as written: %s", name, s.scrub(inside), rule))
		}
	}
	for _, field := range serviceTexts(p) {
		for key, text := range field.texts {
			if template, ok := plan.ParseTemplate(text); ok {
				s.warnIfWithheld(template, s.users.Get(append(field.at, key)) == any(text))
			}
		}
	}
	// Files and commands have templates of their own, so only a variable that the host has, and the sandbox lacks, is a slip.
	for _, field := range textsOf(s.users) {
		if len(field.texts) == 0 { // as in most plans, which then cost no allocation
			continue
		}
		for _, key := range sortedKeys(field.texts) {
			text, isCommand := field.texts[key], field.at[len(field.at)-1] == "setup"
			if !strings.Contains(text, "${") {
				continue
			} else if _, isWhole := plan.ParseTemplate(text); isWhole && !isCommand || field.at[len(field.at)-1] == "env" && plan.NamesHeaders(key) {
				continue
			}
			for _, inside := range embeddedTemplate.FindAllString(text, -1) {
				t, ok := plan.ParseTemplate(inside)
				_, inSandbox := p.Env[t.Name]
				if !ok || os.Getenv(t.Name) == "" || slices.Contains(everyShells, t.Name) || inSandbox && field.at[0] != "build" {
					continue
				}
				remedy := rule + ", with no line end after it"
				if isCommand {
					remedy = fmt.Sprintf("give it to the sandbox with env.%s: '${%[1]s}'", t.Name)
				}
				s.warnings.Add("", fmt.Errorf("%s does not get the host's %s: %s", append(slices.Clip(field.at), key), t.Name, remedy))
			}
		}
	}
}

// readEmbedded resolves each template inside a text.
func (s *Planner) readEmbedded(place, text string, isUsers bool) (string, error) {
	var errs []error
	text = embeddedTemplate.ReplaceAllStringFunc(text, func(match string) string {
		t, ok := plan.ParseTemplate(match)
		if !ok {
			return match
		}
		if isUsers && os.Getenv(t.Name) == "" && !t.HasDefault {
			errs = append(errs, fmt.Errorf("%s: the variable %s is not set", place, t.Name))
			return ""
		}
		value, err := s.readHost(place, t, isUsers)
		errs = append(errs, err)
		return strings.TrimSpace(value) // a key read from a file often ends in a new line
	})
	return text, errors.Join(errs...)
}

// expandEnv resolves the templates among a task's variables, and hides the secrets among them.
func (s *Planner) expandEnv(env map[string]string) (map[string]string, error) {
	return s.expandVariables(env, s.users.Env)
}

// expandVariables is given what the user wrote in the same place.
func (s *Planner) expandVariables(env, users map[string]string) (_ map[string]string, err error) {
	expanded := maps.Clone(env)
	for _, key := range sortedKeys(env) {
		isUsers := users[key] == env[key]
		s.secrets.AddFrom(plan.Params{key: env[key]})
		if t, ok := plan.ParseTemplate(env[key]); ok {
			if expanded[key], err = s.readHost("the variable "+key, t, isUsers); expanded[key] != t.Default {
				s.secrets.AddNamed(key, expanded[key])
			}
		} else if plan.NamesHeaders(key) {
			expanded[key], err = s.readEmbedded("the variable "+key, env[key], isUsers)
		}
		if err != nil {
			return nil, err
		}
	}
	return expanded, nil
}

// expandHeaders returns a copy of v with the templates in its headers resolved. users is what the user wrote there.
func (s *Planner) expandHeaders(place string, v, users any, inHeaders bool) (_ any, err error) {
	switch v := v.(type) {
	case string:
		if inHeaders {
			return s.readEmbedded(place, v, v == users)
		}
	case []any:
		list := slices.Clone(v)
		own, _ := users.([]any)
		own = append(slices.Clip(own), make([]any, len(v))...)
		for i := 0; i < len(v) && err == nil; i++ {
			list[i], err = s.expandHeaders(place, v[i], own[i], inHeaders)
		}
		return list, err
	case map[string]any:
		entries := maps.Clone(v)
		own, _ := users.(map[string]any)
		for _, key := range sortedKeys(v) {
			if entries[key], err = s.expandHeaders(place+": "+key, v[key], own[key], inHeaders || plan.NamesHeaders(key)); err != nil {
				return nil, err
			}
		}
		return entries, nil
	}
	return v, nil
}

// expandOptions resolves the templates that the user wrote in the model's address and key, and in headers.
func (s *Planner) expandOptions() error {
	var refused problem.List
	text := func(flag, value string) string {
		expanded, err := s.readEmbedded(flag, value, true)
		refused.Add("", err)
		return strings.TrimSpace(expanded)
	}
	headers := func(flag string, params map[string]any) plan.Params {
		expanded, err := s.expandHeaders(flag, params, params, false)
		refused.Add("", err)
		params, _ = expanded.(map[string]any)
		return params
	}
	o := &s.opts
	if !s.gradesOnly() {
		o.ModelBaseURL, o.ModelAPIKey = text("--model-base-url", o.ModelBaseURL), text("--model-api-key", o.ModelAPIKey)
		o.ModelParams, o.HarnessParams = headers("--model-params", o.ModelParams), headers("--harness-params", o.HarnessParams)
		s.secrets.Add(o.ModelAPIKey)
		s.secrets.AddFrom(plan.Params{"url": o.ModelBaseURL})
	}
	o.BenchmarkParams = headers("--benchmark-params", o.BenchmarkParams)
	judge, _ := s.opts.BenchmarkParams["judge_model"].(map[string]any)
	for _, v := range judge { // a judge reads its own address and key
		if t, ok := plan.ParseTemplate(fmt.Sprint(v)); ok {
			s.secrets.AddNamed(t.Name, os.Getenv(t.Name))
		}
	}
	return refused.Err()
}

// livePlan returns the plan that sandboxes get: the private one with the host's variables, and with those that every
// task may rely on.
func (s *Planner) livePlan(t *Planned) (plan.Plan, error) {
	p := t.Private()
	env, err := s.expandEnv(p.Env)
	p.Env = map[string]string{"GALLEY_LOGS_DIR": "$GALLEY_ROOT/logs", "GALLEY_TESTS_DIR": "$GALLEY_ROOT/tests"}
	maps.Copy(p.Env, env)
	if err == nil {
		p.Verifier.Env, err = s.expandVariables(p.Verifier.Env, s.users.Verifier.Env)
	}
	if err == nil {
		err = s.expandTexts(&p)
	}
	if err == nil {
		p.Services, err = s.expandServices(p.Services, s.users.Services)
	}
	if err == nil {
		p.Verifier.Services, err = s.expandServices(p.Verifier.Services, s.users.Verifier.Services)
	}
	if p.HarnessParams != nil && err == nil && !s.gradesOnly() {
		var params any
		params, err = s.expandHeaders("harness_params", map[string]any(p.HarnessParams), map[string]any(s.users.HarnessParams), false)
		p.HarnessParams, _ = params.(map[string]any)
	}
	return p, err
}

// expandTexts resolves each of a plan's files and build arguments that is wholly a template. A set-up command has the
// shell's own ${VAR}, for the variables of env.
func (s *Planner) expandTexts(p *plan.Plan) error {
	for _, field := range []struct {
		at    plan.Path
		texts *map[string]string
		users map[string]string
	}{
		{plan.Path{"build", "args"}, &p.Build.Args, s.users.Build.Args},
		{plan.Path{"files"}, &p.Files, s.users.Files},
		{plan.Path{"verifier", "files"}, &p.Verifier.Files, s.users.Verifier.Files},
	} {
		for _, key := range sortedKeys(*field.texts) {
			text := (*field.texts)[key]
			t, ok := plan.ParseTemplate(text)
			if !ok {
				continue
			}
			at := append(slices.Clip(field.at), key)
			value, err := s.readHost(at.String(), t, field.users[key] == text)
			if err != nil {
				return err
			}
			if value != t.Default {
				s.secrets.AddFromField(at, value) // a password inside it may turn up alone
				if field.texts != &p.Build.Args {
					s.secrets.Add(value) // and the file itself among the agent's work
				}
			}
			*field.texts = maps.Clone(*field.texts) // other tasks' plans may share it
			(*field.texts)[key] = value
		}
	}
	return nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
