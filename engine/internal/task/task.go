// Package task holds what task formats and agents share, so that neither has to know the other. A format makes a
// [Task]; an agent is told a [Brief] and leaves [Work]; the format grades that work, and gives a [Verdict].
// Package attempt makes the calls, in that order.
package task

import (
	"context"
	"errors"
	"io"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// Task is the part of a task that running needs. One that has several steps is a Task for each.
type Task interface {
	// Supports refuses a plan that cannot work for this task, or a task that uses what galley does not support.
	// It is part of planning, so it reads no more of the task than planning does, and s has no functions.
	Supports(s Setting) error
	// Step checks all that running needs, before any sandbox starts. It may fetch what the task still lacks.
	Step(ctx context.Context, s Setting) (Step, error)
	// Digest changes whenever the task's content does.
	Digest() (string, error)
}

// Proofread is a [Task] whose files can be searched for the slips that authors make, and that do not keep it from running.
type Proofread interface {
	// Slips returns those that make it unsound, and those that only may. s has no functions.
	Slips(s Setting) (faults, warnings []string)
}

// Setting is what a task runs under.
type Setting struct {
	Plan     plan.Plan
	Provider *providers.Info
	// Expand resolves the ${VAR} templates among a task's variables, from those that the user lets tasks read.
	Expand func(env map[string]string) (map[string]string, error)
	// Secret has a value redacted from all that the run stores and prints.
	Secret func(value string)
	// HoldsSecret reports whether a patch or a file would lose a secret when it is stored.
	HoldsSecret func(data []byte) bool
	// Unguarded has the work graded as the benchmark's own runner would, with none of galley's guards against cheating.
	// It is only for showing a task's author what those guards stop.
	Unguarded bool
	// Checked is true if the step has been made before under this setting, so that its checks need not be repeated.
	Checked bool
}

// Step is one turn of the agent, and its grading. All attempts at a task share its steps, so a step keeps nothing of
// any attempt: Grade may be called days after Prepare, by another process.
//
// Every sandbox has the folders /logs/agent, /logs/verifier and /logs/artifacts, and commands have $GALLEY_LOGS_DIR
// and $GALLEY_TESTS_DIR. The engine watches for out-of-memory kills.
type Step interface {
	// Brief fails only if the step is kept out of memory, and cannot be read back.
	Brief() (Brief, error)
	// Prepare makes the workspace ready, within the setup timeout, and returns what to do after the agent's turn.
	Prepare(ctx context.Context, sandboxes Sandboxes, store Store) (Collect, error)
	// Needs names the stored files without which the work cannot be graded.
	Needs() []string
	// Grade judges the work, and applies the plan's verifier timeout itself. open returns the agent's sandboxes or, for
	// a task that is graded in fresh ones, starts new ones at each call, in place of the last; the engine closes them.
	// Whatever keeps Grade from judging is an error, never a score of 0.
	Grade(ctx context.Context, work Work, stored Stored, open func() (Sandboxes, error)) (Verdict, error)
}

// Collect saves all that grading needs from the agent's sandboxes, in work or in the step's [Store].
type Collect func(ctx context.Context, work *Work) error

// Sandboxes are those that run together for an attempt, by name.
type Sandboxes map[string]providers.Sandbox

// Main names the sandbox in which the agent works, or the tests run.
const Main = "main"

// Actor says what an agent needs of a sandbox, so that a task that needs none starts none.
type Actor int

// The kinds of agent.
const (
	DoesNothing Actor = iota // as when a plan names no harness
	RunsSolution
	OnlyAnswers
	RunsCommands
)

// Brief is what an agent is told of a step.
type Brief struct {
	// Prompts are given to the agent in turn. Most steps have one.
	Prompts []string
	// Restarts are the indexes of those that begin a new conversation. Each other one goes on from the prompt before.
	Restarts []int
	// ByPatch is true if the work is a patch. Statement is then the bare problem, for agents that bring their own
	// directions.
	ByPatch   bool
	Statement string
	// ByAnswer is true if grading reads the agent's last words.
	ByAnswer bool
	// System and Pictures are for an agent that [OnlyAnswers]: its system prompt, and data: URLs that go with the first prompt.
	System   string
	Pictures []string
	// Skills is the folder in the sandbox that has the task's skills, if there is one.
	Skills string
	// MCPServers are those that the agent is to be given.
	MCPServers []MCPServer
	// Solution is the reference solution, for the oracle.
	Solution Solution
}

// Solution is a task's reference solution: a patch, or a folder that holds solve.sh, or an answer.
type Solution struct {
	// Answer is handed in in place of what solve.sh prints, if there is one.
	Answer string
	Patch  string
	// Archive writes a tar archive that puts the folder at /solution.
	Archive func(w io.Writer) error
	// Env is given to solve.sh, with its templates not yet expanded.
	Env map[string]string
	// Err says why there is none, or why it cannot run.
	Err error
}

// Missing says why the oracle has nothing to run, or returns nil.
func (s Solution) Missing() error {
	if s.Err == nil && s.Archive == nil && s.Patch == "" && s.Answer == "" {
		return errors.New("the task has no reference solution for the oracle to run")
	}
	return s.Err
}
