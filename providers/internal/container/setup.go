package container

import (
	"cmp"
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/internal/relay"
	"github.com/galley/galley/providers/internal/shell"
)

//go:embed setup.sh
var setupScript string

// Open prepares a container that has just started: in one call, or two if its user is not root.
// It starts the command of the plan's main, so a driver that has done so itself clears that. If it fails, the caller deletes the container.
func Open(ctx context.Context, c Container, spec providers.Spec) (*Sandbox, error) {
	return open(ctx, &Sandbox{container: c}, spec)
}

// OpenWithChannels is [Open] for a container in which each process is costly to start, and a Live one is not costly to
// talk to. Its processes then start through [relay.Channels].
func OpenWithChannels(ctx context.Context, c Container, spec providers.Spec) (*Sandbox, error) {
	s := &Sandbox{container: c}
	s.channels = relay.NewChannels(relay.Sandbox{Run: c.Run, Kill: s.killCommand}, spec.Plan.User)
	opened, err := open(ctx, s, spec)
	if err != nil {
		s.channels.Close()
	}
	return opened, err
}

func open(ctx context.Context, s *Sandbox, spec providers.Spec) (*Sandbox, error) {
	p := spec.Plan
	s.Mounts = slices.Sorted(maps.Keys(p.Mounts))
	s.shell = shell.Shell{Run: s.start, Kill: s.killCommand, Dir: p.Dir(), User: p.User, Env: p.Env}
	if err := s.setUp(ctx, spec); err != nil {
		return nil, plan.AsFault(fmt.Errorf("preparing the sandbox: %w", err), plan.FaultSetup)
	}
	if !p.Main.IsZero() {
		if err := s.startCommand(ctx, spec); err != nil {
			return nil, plan.AsFault(err, plan.FaultSetup)
		}
	}
	return s, nil
}

func (s *Sandbox) setUp(ctx context.Context, spec providers.Spec) error {
	makeDirs := makeDirsFunction(spec)
	idle := shellescape.Quote(strings.Join(KeepAlive(), "") + " sleep" + forever)
	script := processesScript + makeDirs + "disk_room() { " + diskScript + "; }\nidle=" + idle + "\n" + setupScript
	out, err := s.runFirst(ctx, spec.Plan.User, script)
	if err != nil {
		return err
	}
	records := strings.Split(out, "\x00")
	if len(records) < 5 {
		return fmt.Errorf("its shell printed %.200q", out)
	}
	s.shell.Program, s.shell.Dir, s.DiskAtStart = records[1], cmp.Or(s.shell.Dir, records[2]), parseDisk(records[3])
	s.readFacts(records[4:])
	owner := records[0]
	if s.agentIsRoot = strings.HasPrefix(owner, "0:"); !s.agentIsRoot {
		_, err = s.housekeep(ctx, providers.Root, makeDirs+"make_dirs "+shellescape.Quote(owner))
	} else if owner == "0:0" && s.channels != nil {
		s.channels.AgentIsRoot()
	}
	return err
}

// runFirst runs the sandbox's first script, which is safe to repeat. That is also the test of its channel: under some
// emulator or kernel that galley has not met, the program might start and then go wrong.
func (s *Sandbox) runFirst(ctx context.Context, user, script string) (string, error) {
	run := func(ctx context.Context) (string, error) {
		var stdout boundedBuffer
		_, err := s.run(ctx, shell.Process{User: user, Stdout: &stdout}, script)
		return stdout.String(), err
	}
	if s.channels == nil {
		return run(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, channelTrial)
	defer cancel()
	out, err := run(limited)
	if _, isFault := errors.AsType[*plan.Fault](err); err == nil || isFault && limited.Err() == nil {
		return out, err
	}
	s.channels.Close()
	return run(ctx)
}

// channelTrial allows for an engine that is starting hundreds of sandboxes, and for a slow .bashrc.
const channelTrial = time.Minute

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

// readFacts notes the variables that .bashrc changed, and how to tell commands' processes from the image's.
func (s *Sandbox) readFacts(records []string) {
	s.shell.Profile = map[string]string{}
	for _, record := range records {
		if session, ok := strings.CutPrefix(record, "s"); ok {
			s.spared += " " + session
		} else if filter, ok := strings.CutPrefix(record, "f"); ok {
			s.brandCommands(filter)
		} else if entry, ok := strings.CutPrefix(record, "+"); ok && !slices.Contains(records, "-"+entry) {
			if name, value, _ := strings.Cut(entry, "="); plan.IsVariableName(name) && !slices.Contains(shellsOwn, name) {
				s.shell.Profile[name] = value
			}
		}
	}
}

// brandCommands has each command set a bit in its coredump_filter, given the filter that it would otherwise have.
func (s *Sandbox) brandCommands(filter string) {
	const privateDAXPages = 1 << 7 // which is off by default, and which no common program sets for itself
	if bits, err := strconv.ParseInt(filter, 16, 64); err == nil && bits&privateDAXPages == 0 {
		s.brand = privateDAXPages
		s.shell.Prelude = fmt.Sprintf("{ echo %d >/proc/self/coredump_filter; } 2>/dev/null", bits|s.brand)
	}
}
