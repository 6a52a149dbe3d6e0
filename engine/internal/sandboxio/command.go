package sandboxio

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// Run runs a housekeeping command that must succeed, and returns the last 64 KiB of its standard output, unless cmd
// has a Stdout of its own. A non-zero status is an error that quotes the end of what it printed.
func Run(ctx context.Context, sb providers.Sandbox, cmd providers.Command) (string, error) {
	stdout, stderr := &Tail{Limit: 64 << 10}, &Tail{Limit: 2 << 10}
	if cmd.Stdout == nil {
		cmd.Stdout = stdout
	}
	cmd.Stderr = stderr
	exit, err := sb.Exec(ctx, cmd)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("exit status %d: %s", exit.Code, Excerpt(stdout.String()+stderr.String()))
	}
	return stdout.String(), err
}

// Chore returns a command for [Run] of which [providers.Command.Chore] holds. It prefers the system's tools to those
// in a folder that an agent may have written to.
func Chore(script string) providers.Command {
	return providers.Command{
		Script: "PATH=/usr/bin:/bin:$PATH\n" + script, Dir: "/", User: providers.Root, NoProfile: true, Chore: true,
	}
}

// Within returns a context that ends after the timeout, or only with ctx if that is zero.
func Within(ctx context.Context, timeout plan.Seconds) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout.Duration())
}

// Tail is a writer that keeps the last Limit bytes.
type Tail struct {
	Limit int
	kept  []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p[max(0, len(p)-t.Limit):]...)
	if len(t.kept) > 2*t.Limit {
		t.kept = t.kept[:copy(t.kept, t.Bytes())]
	}
	return len(p), nil
}

// Bytes returns what is kept, until the next Write.
func (t *Tail) Bytes() []byte { return t.kept[max(0, len(t.kept)-t.Limit):] }

func (t *Tail) String() string { return string(bytes.ToValidUTF8(t.Bytes(), []byte("\uFFFD"))) }

// Excerpt returns the last lines of output, short enough for an error message.
func Excerpt(output string) string {
	const limit = 600
	output = strings.TrimSpace(output)
	if len(output) > limit {
		output = output[len(output)-limit:]
		// Drop the line that was cut: half of a secret would escape redaction.
		if _, rest, ok := strings.Cut(output, "\n"); ok {
			output = rest
		} else if _, rest, ok := strings.Cut(output, " "); ok {
			output = rest
		}
		output = "…" + strings.ToValidUTF8(output, "")
	}
	if output == "" {
		return "(no output)"
	}
	return output
}
