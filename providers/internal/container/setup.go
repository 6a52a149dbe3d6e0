package container

import (
	"context"
	_ "embed" // for the script
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/shell"
)

//go:embed setup.sh
var setupScript string

// Open prepares a container that has just started: in one call, or two if its user is not root.
// If it fails, the caller deletes the container.
func Open(ctx context.Context, c Container, spec providers.Spec) (*Sandbox, error) {
	p := spec.Plan
	s := &Sandbox{container: c}
	s.shell = shell.Shell{Run: c.Run, Kill: s.killCommand, Dir: p.Dir(), User: p.User, Env: p.Env}
	if _, ok := c.(Copier); ok {
		s.keeper = startKeeper(ctx, c, p.User)
	}
	if err := s.setUp(ctx, spec); err != nil {
		s.keeper.close()
		return nil, plan.AsFault(fmt.Errorf("preparing the sandbox: %w", err), plan.FaultSetup)
	}
	return s, nil
}

func (s *Sandbox) setUp(ctx context.Context, spec providers.Spec) (err error) {
	makeDirs := makeDirsFunction(spec)
	script := processesScript + makeDirs + setupScript
	kept, code, ok := s.keeper.run(ctx, script)
	out := string(kept)
	if !ok || code != 0 {
		if out, err = s.housekeep(ctx, spec.Plan.User, script); err != nil {
			return err
		}
	}
	records := strings.Split(out, "\x00")
	if len(records) < 3 {
		return fmt.Errorf("its shell printed %.200q", out)
	}
	s.shell.Program = records[1]
	s.shell.Profile, s.spared = readFacts(records[2:])
	if owner := records[0]; !strings.HasPrefix(owner, "0:") {
		s.keeper.close()
		s.keeper = nil
		_, err = s.housekeep(ctx, providers.Root, makeDirs+"make_dirs "+shellescape.Quote(owner))
	}
	return err
}

// makeDirsFunction defines make_dirs OWNER. The plan's folders are given to that user only if they are new.
func makeDirsFunction(spec providers.Spec) string {
	steps := []string{":"}
	if dirs := shellescape.QuoteCommand(spec.Dirs); dirs != "" {
		steps = append(steps, "mkdir -p "+dirs, "chmod 777 "+dirs)
	}
	for _, dir := range []string{spec.Plan.Workspace.Root, spec.Plan.Workdir, spec.Plan.Workspace.Repo} {
		if dir != "" {
			steps = append(steps, fmt.Sprintf(`{ [ -d %[1]s ] || { mkdir -p %[1]s && chown "$1" %[1]s; }; }`, shellescape.Quote(dir)))
		}
	}
	return "make_dirs() (" + systemTools + strings.Join(steps, " && ") + ")\n"
}

// shellsOwn are the variables that say nothing of the image.
var shellsOwn = []string{"_", "PWD", "OLDPWD", "SHLVL", "PS1", "PROMPT_COMMAND", "SHELLOPTS", "BASHOPTS"}

// readFacts returns the variables that .bashrc changed, and the sessions.
func readFacts(records []string) (profile map[string]string, sessions string) {
	profile = map[string]string{}
	for _, record := range records {
		if session, ok := strings.CutPrefix(record, "s"); ok {
			sessions += " " + session
		} else if entry, ok := strings.CutPrefix(record, "+"); ok && !slices.Contains(records, "-"+entry) {
			if name, value, _ := strings.Cut(entry, "="); plan.IsVariableName(name) && !slices.Contains(shellsOwn, name) {
				profile[name] = value
			}
		}
	}
	return profile, sessions
}
