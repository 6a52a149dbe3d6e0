package command

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/galley/galley/engine/internal/harness"
	"github.com/galley/galley/engine/internal/harness/internal/atif"
	"github.com/galley/galley/engine/internal/harness/internal/shell"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

const maxCollected = 128 << 20

// collect stores the trajectory. One that is missing or broken costs the attempt nothing.
func (t *turn) collect(ctx context.Context) (harness.Outcome, error) {
	if t.cli == nil {
		return t.collectOwn(ctx)
	}
	native := shell.NewOutput(maxCollected)
	_, err := t.job.Sandbox.Exec(ctx, providers.Command{
		Script: withPath(t.cli.session), Env: t.env, Stdout: native, Stderr: t.log,
	})
	if err != nil && ctx.Err() == nil {
		return harness.Outcome{}, err
	}
	data, _ := native.Bytes()
	if len(data) == 0 {
		fmt.Fprintln(t.log, "galley: the agent left no session that can be read")
		return harness.Outcome{}, nil
	}
	t.cli.read(t, bytes.Lines(data))
	return t.trajectory.Outcome(""), cmp.Or(
		t.job.Files.Write(t.id+".jsonl", bytes.NewReader(data)), t.trajectory.Save(t.job.Files))
}

// collectOwn stores what the program left in /logs/agent. A trajectory there replaces the one made of its output.
func (t *turn) collectOwn(ctx context.Context) (harness.Outcome, error) {
	outcome := harness.Outcome{Answer: t.trajectory.Outcome("").Answer}
	var own []byte
	keep := func(name string, _ *tar.Header, r io.Reader) (err error) {
		if name != "agent/"+atif.File {
			return t.job.Files.Write(name, r)
		}
		own, err = io.ReadAll(r)
		return err
	}
	_, err := sandboxio.Walk(ctx, t.job.Sandbox, "/logs/agent", sandboxio.Limit{Bytes: maxCollected, Entries: 1000}, keep)
	if _, isFault := errors.AsType[*plan.Fault](err); isFault {
		return outcome, err
	} else if err != nil {
		fmt.Fprintln(t.log, "galley: not all of /logs/agent was kept:", err)
	}
	if own != nil {
		if outcome.Usage, err = atif.Usage(own); err == nil {
			return outcome, t.job.Files.Write(atif.File, bytes.NewReader(own))
		}
		fmt.Fprintf(t.log, "galley: ignoring /logs/agent/%s: %v\n", atif.File, err)
	}
	return outcome, t.trajectory.Save(t.job.Files)
}
