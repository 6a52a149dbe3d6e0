package planner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/dockerfile"
)

// checkDockerfile checks the files of one sandbox's build. It passes an inline task, which stands for one whose folder is
// not at hand.
func (s *Planner) checkDockerfile(t *Planned, p plan.Plan) error {
	name := p.Dockerfile
	if name == "" || s.opts.InlineTasks != nil {
		return nil
	}
	if t.Dir == "" {
		return fmt.Errorf("the plan's dockerfile %q is a path inside the task's folder, and the tasks of %s have none: "+
			"build the image yourself, and set image", name, s.benchmark.ID)
	}
	switch info, err := os.Stat(filepath.Join(t.Dir, name)); {
	case err != nil:
		return fmt.Errorf("the plan's dockerfile %q cannot be read in the task's folder: %w", name, errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return fmt.Errorf("the plan's dockerfile %q is not a file: name the Dockerfile itself", name)
	}
	return errors.Join(checkContext(t.Dir, p), checkTarget(t.Dir, p))
}

func checkContext(taskDir string, p plan.Plan) error {
	if p.Build.Context == "" {
		return nil
	}
	dir := filepath.Join(taskDir, p.Build.Context)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("build.context: the task has no folder %q", p.Build.Context)
	}
	// All that is in a context may end up in the sandbox. The Dockerfile's own folder may be one that tasks share.
	dir, own := followLinks(dir), followLinks(filepath.Dir(filepath.Join(taskDir, p.Dockerfile)))
	if !providers.Within(dir, followLinks(taskDir)) && !providers.Within(dir, own) {
		return fmt.Errorf("build.context: %q leads out of the task's folder, to %s", p.Build.Context, dir)
	}
	return nil
}

func checkTarget(taskDir string, p plan.Plan) error {
	if p.Build.Target == "" {
		return nil
	}
	text, _ := os.ReadFile(filepath.Join(taskDir, p.Dockerfile)) // any other fault is for the builder to name
	if _, err := (dockerfile.Build{Stage: p.Build.Target}).Parse(text); errors.Is(err, dockerfile.ErrNoStage) {
		return fmt.Errorf("build.target: %s: %w", p.Dockerfile, err)
	}
	return nil
}

// checkPush wants consent for a registry that the user did not name, since a push sends the task's files there.
func (s *Planner) checkPush(t *Planned) error {
	p := t.Private()
	registry := p.Build.Registry
	allowed := registry == s.users.Build.Registry || slices.Contains(s.opts.AllowParams, providers.FieldBuildRegistry)
	if allowed || !providers.Pushes(p) && !providers.Pushes(p.ForVerifier()) {
		return nil
	}
	who := "the plan"
	for _, w := range t.Draft.Writes() {
		if !w.Overruled && w.Field.String() == providers.FieldBuildRegistry {
			who = w.String()
		}
	}
	return fmt.Errorf("%s would push the task's image, with its files, to %s, in build.registry: pass --allow-param %s if it may",
		who, registry, providers.FieldBuildRegistry)
}
