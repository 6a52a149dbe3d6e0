package swebench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// storeDir holds the snapshots. Every user can write there, and rm -rf /tmp/* spares it.
const storeDir = "/tmp/.galley-snapshot"

type attempt struct {
	*task
	benchmark.Setting

	// before is the id of the tree that the agent started from.
	before string
	flags  []benchmark.Flag
}

func (a *attempt) Prepare(ctx context.Context, sb providers.Sandbox) (err error) {
	if a.Plan.Workspace.Prepare == plan.GitClone {
		err = a.clone(ctx, sb, "")
	} else {
		err = a.hideFuture(ctx, sb)
	}
	if err == nil {
		a.before, err = a.snapshot(ctx, sb, true)
	}
	return err
}

// clone sends base_commit's history from the host's cache, so the sandbox needs no network and gets nothing later.
func (a *attempt) clone(ctx context.Context, sb providers.Sandbox, user string) error {
	history, err := a.history(ctx)
	if err != nil {
		return err
	}
	tags, err := history.Tags(ctx) // builds read their version from these
	if err != nil {
		return err
	}
	v := vars{"repo": sb.Path(a.Plan.Workspace.Repo), "commit": a.BaseCommit, "tags": tags}
	err = sandboxio.Stream(func(w io.Writer) error { return history.Pack(ctx, w) }, func(pack io.Reader) error {
		_, err := sandboxio.Run(ctx, sb, providers.Command{Script: script("clone", v), User: user, Stdin: pack})
		return err
	})
	if err != nil {
		return fmt.Errorf("cloning %s: %w", a.Repo, err)
	}
	return nil
}

// hideFuture takes later commits out of the image's repository, and flags the attempt if some stay.
func (a *attempt) hideFuture(ctx context.Context, sb providers.Sandbox) error {
	v := vars{"repo": sb.Path(a.Plan.Workspace.Repo), "base": a.BaseCommit}
	out, err := sandboxio.Run(ctx, sb, providers.Command{Script: script("history", v)})
	var found, left int
	if err == nil {
		_, err = fmt.Sscan(out, &found, &left)
	}
	if err != nil {
		return fmt.Errorf("looking for later commits in %s: %w", a.Plan.Workspace.Repo, err)
	}
	if left > 0 {
		a.flags = append(a.flags, benchmark.Flag{Kind: "future_commits_reachable", Message: fmt.Sprintf(
			"the image's repository has commits later than base_commit, which may hold the answer, "+
				"and %d of %d could not be removed", left, found)})
	}
	return nil
}

func (a *attempt) snapshot(ctx context.Context, sb providers.Sandbox, first bool) (string, error) {
	v := vars{"repo": sb.Path(a.Plan.Workspace.Repo), "store": sb.Path(storeDir), "first": flag(first)}
	tree, err := sandboxio.Run(ctx, sb, providers.Command{Script: script("snapshot", v), Dir: "/"})
	if err != nil {
		return "", fmt.Errorf("taking a snapshot of %s with git: %w", a.Plan.Workspace.Repo, err)
	}
	return strings.TrimSpace(tree), nil
}

func flag(on bool) string {
	if on {
		return "1"
	}
	return ""
}

func (a *attempt) Collect(ctx context.Context, sb providers.Sandbox, work *benchmark.Work) error {
	work.Flags = append(work.Flags, a.flags...)
	if work.Patch != nil {
		return nil
	}
	patch, err := a.takePatch(ctx, sb)
	if errors.Is(err, errPatchTooLarge) {
		work.Patch, work.Flags = []byte{}, append(work.Flags, tooLarge)
		return nil
	}
	work.Patch = patch
	return err
}

func (a *attempt) takePatch(ctx context.Context, sb providers.Sandbox) ([]byte, error) {
	after, err := a.snapshot(ctx, sb, false)
	if err != nil {
		return nil, err
	}
	patch, err := a.diff(ctx, sb, after, false)
	if err != nil || utf8.Valid(patch) || a.pro { // Pro's grader drops binary changes
		return patch, err
	}
	// predictions.jsonl cannot hold text in another encoding, but it can hold git's binary form of the same change.
	asBinary, err := a.diff(ctx, sb, after, true)
	text, binary := sections(patch), sections(asBinary)
	if err != nil || len(text) != len(binary) {
		return patch, ctx.Err() // the patch that we have is exact too
	}
	for i := range text {
		if !utf8.Valid(text[i]) {
			text[i] = binary[i]
		}
	}
	return bytes.Join(text, nil), nil
}

func (a *attempt) diff(ctx context.Context, sb providers.Sandbox, after string, binary bool) ([]byte, error) {
	v := vars{"store": sb.Path(storeDir), "before": a.before, "after": after, "binary": flag(binary)}
	patch := &patchWriter{bytes: []byte{}}
	_, err := sandboxio.Run(ctx, sb, providers.Command{Script: script("diff", v), Dir: "/", Stdout: patch})
	switch {
	case patch.full:
		return nil, errPatchTooLarge
	case err != nil:
		return nil, fmt.Errorf("comparing %s with its snapshot: %w", a.Plan.Workspace.Repo, err)
	}
	return patch.bytes, nil
}
