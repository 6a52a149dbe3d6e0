package swebench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/galley/galley/engine/internal/benchmark"
	"github.com/galley/galley/engine/internal/benchmark/swebench/internal/testlog"
	"github.com/galley/galley/engine/internal/sandboxio"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// The verifier's files in its sandbox.
const (
	patchFile = "/tmp/patch.diff"
	savedDir  = "/tmp/.galley-tests"
)

// rejected is the status with which the apply scripts say that a patch does not apply.
const rejected = 42

var errTestsTimedOut = errors.New("tests timed out")

// A judge runs a task's tests on the patched tree.
type judge func(ctx context.Context, v verifier) (testlog.Report, error)

// verifier is the grading sandbox.
type verifier struct {
	*attempt
	sb   providers.Sandbox
	user string
}

func (a *attempt) Grade(ctx context.Context, sandbox func() (providers.Sandbox, error), work benchmark.Work,
) (benchmark.Verdict, error) {
	patch := work.Patch
	if a.pro {
		patch = withoutBinary(patch)
	}
	switch {
	case slices.Contains(work.Flags, tooLarge):
		return benchmark.Verdict{Reason: errPatchTooLarge.Error()}, nil
	case len(patch) > maxPatch:
		return benchmark.Verdict{Reason: errPatchTooLarge.Error(), Flags: []benchmark.Flag{tooLarge}}, nil
	case len(bytes.TrimSpace(patch)) == 0:
		return benchmark.Verdict{Reason: "empty patch"}, nil
	}
	judge, err := a.judge(ctx)
	if err != nil {
		return benchmark.Verdict{}, err
	}
	sb, err := sandbox()
	if err != nil {
		return benchmark.Verdict{}, err
	}
	v := verifier{attempt: a, sb: sb, user: cmp.Or(a.Plan.ForVerifier().User, providers.Root)}
	hidden := changedPaths(a.TestPatch)
	verdict := benchmark.Verdict{Flags: inspect(patch, hidden)}

	complaint, err := v.apply(ctx, patch, hidden)
	if err != nil {
		return verdict, err
	} else if complaint != "" {
		verdict.Reason, verdict.Detail = "patch does not apply", map[string]any{"apply_output": complaint}
		return verdict, nil
	}
	switch report, err := judge(ctx, v); {
	case errors.Is(err, errTestsTimedOut):
		verdict.Reason = fmt.Sprintf("%v after %s", err, a.Plan.Timeouts.Verifier.Duration())
	case err != nil:
		return verdict, err
	default:
		describe(report, &verdict)
		if a.Plan.Provider == hostProcess && !report.Resolved() && report.FailToPass.Passed+report.PassToPass.Passed == 0 &&
			len(a.PassToPass) > 0 {
			verdict.Flags = append(verdict.Flags, benchmark.Flag{Kind: "no_test_passed", Message: "not even the tests " +
				"that passed before do: the host's python3 may lack the versions of packages that the task's image has"})
		}
	}
	return verdict, nil
}

func describe(report testlog.Report, verdict *benchmark.Verdict) {
	verdict.Detail = map[string]any{"valid_log": report.Invalid == ""}
	if report.Invalid != "" {
		verdict.Reason = "invalid test log: " + report.Invalid
		return
	}
	f2p, p2p := report.FailToPass, report.PassToPass
	verdict.Detail["fail_to_pass"], verdict.Detail["pass_to_pass"] = f2p, p2p
	if report.Resolved() {
		verdict.Score = 1
		return
	}
	verdict.Reason = fmt.Sprintf("tests failed: %d of %d FAIL_TO_PASS, %d of %d PASS_TO_PASS",
		len(f2p.Failed), len(f2p.Failed)+f2p.Passed, len(p2p.Failed), len(p2p.Failed)+p2p.Passed)
}

// apply readies the tree for the tests, within the setup timeout. If the patch does not apply, it returns why.
func (v verifier) apply(ctx context.Context, patch []byte, hidden []string) (complaint string, err error) {
	limited, cancel := sandboxio.Within(ctx, v.Plan.Timeouts.Setup)
	defer cancel()
	defer func() {
		if err != nil && ctx.Err() == nil && limited.Err() != nil {
			err = plan.Faultf(plan.FaultSetupTimeout, "the verifier's tree was not ready in %s", v.Plan.Timeouts.Setup.Duration())
		}
	}()
	if v.Plan.Workspace.Prepare == plan.GitClone {
		if err := v.clone(limited, v.sb, v.user); err != nil {
			return "", plan.AsFault(err, plan.FaultSetup)
		}
	}
	if err := sandboxio.Put(limited, v.sb, sandboxio.File(patchFile, 0o644, patch)); err != nil {
		return "", err
	}
	name, args := "apply", make([]string, len(hidden))
	for i, file := range hidden {
		args[i] = "./" + file
	}
	if v.pro {
		name = "apply_pro"
	}
	log, tail := v.Files.Log("apply.log"), &sandboxio.Tail{Limit: 2 << 10}
	exit, err := v.sb.Exec(limited, v.command(script(name, vars{
		"repo": v.sb.Path(v.Plan.Workspace.Repo), "base": v.BaseCommit, "patch": v.sb.Path(patchFile),
		"saved": v.sb.Path(savedDir), "rejected": strconv.Itoa(rejected),
	}, args...), io.MultiWriter(log, tail)))
	switch err = cmp.Or(err, log.Close()); {
	case err != nil || exit.Code == 0:
		return "", err
	case exit.Code == rejected:
		return sandboxio.Excerpt(tail.String()), nil
	}
	return "", plan.Faultf(plan.FaultVerifier, "cannot apply patches in %s: exit status %d: %s",
		v.Plan.Workspace.Repo, exit.Code, sandboxio.Excerpt(tail.String()))
}

// command is run as the official graders run theirs: without the image's .bashrc, and with one stream of output.
func (v verifier) command(script string, output io.Writer) providers.Command {
	return providers.Command{Script: script, User: v.user, NoProfile: true, Stdout: output}
}

// runTests runs a script within the verifier timeout.
func (v verifier) runTests(ctx context.Context, script string, output io.Writer) (providers.Exit, error) {
	limited, cancel := sandboxio.Within(ctx, v.Plan.Timeouts.Verifier)
	defer cancel()
	exit, err := v.sb.Exec(limited, v.command(script, output))
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		err = errTestsTimedOut
	}
	return exit, err
}
