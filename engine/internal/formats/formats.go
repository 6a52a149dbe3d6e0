// Package formats says what the engine asks of a benchmark: its tasks. Each task format has a folder of its own.
// A format never chooses an image or a layout, which is the recipes' work, and never sees an agent: what the two share
// is in package task.
package formats

import (
	"context"

	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/engine/internal/rows"
	"github.com/galley/galley/engine/internal/shelf"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

// Format is a way to read and grade tasks. A benchmark, which a package declares, is a format with a name and defaults.
type Format struct {
	// Harmless is true if its tasks are galley's own and need no image, so that they may run on the user's machine.
	Harmless bool
	// OfflineAgent is true if the answers are public, so that the agent has no network unless a user or a recipe chooses one.
	OfflineAgent bool
	// Params is a value of the struct that its own parameters decode into, or nil if it has none.
	Params any
	// Load reads what planning needs. It fails only if the whole set cannot be read: a bad task is an [Entry] with Err.
	Load func(ctx context.Context, req Request) (Set, error)
}

// Request is what the user asked of a benchmark.
type Request struct {
	// Benchmark is its id.
	Benchmark string
	// Path is the user's local copy, a file or a folder, as they typed it. If it is empty the benchmark fetches its data.
	Path string
	// PackagesPath is true if Path is not the user's, but the benchmark's own, in its package.
	PackagesPath bool
	// Rows, if there are any, take the place of the data of a benchmark that has a task function. Its tasks cannot then be run.
	Rows []Row
	// Params are the format's parameters, secrets included, and Declared those that the benchmark adds.
	Params, Declared plan.Params
	// Pinned is true if the revision among them is the benchmark's own, and so need not be looked up again.
	Pinned bool
	// EarlierRevision is the [Set.Revision] of the run that is being resumed or regraded, if there is one.
	EarlierRevision string
	// Actor is the kind of agent that will work on the tasks.
	Actor task.Actor
	// CacheDir is where fetched data is kept. It may not exist yet.
	CacheDir string
	// Progress is told of slow steps, such as a download.
	Progress func(string)
	// HostVariable, which may be nil, returns one that is set and that the user lets tasks read. It is then a secret.
	HostVariable func(name string) (string, bool)
	// Gateway is a judge's way to its model.
	Gateway *gateway.Gateway
	// Stowage, which may be nil, is for [Stow].
	Stowage *Stowage
}

// Row is one of a benchmark's data.
type Row = rows.Row

// Set is a benchmark's tasks, in a fixed order.
type Set struct {
	Entries []Entry
	// Revision is the version of the data that was fetched, if any was.
	Revision string
}

// Entry is a task, or the reason why it did not load. That matters only if the user selects it.
type Entry struct {
	// ID is the task's id or, if even that is unreadable, its place: "rows.jsonl:12".
	ID string
	// Err gives file, line and cause. If it is set, the rest is not.
	Err      error
	Warnings []string

	// Facts is what planning knows of the task. [Stow] moves it to facts.
	Facts *plan.Task
	facts *shelf.Item[plan.Task]
	// Dir is the task's folder on the host, if it has one.
	Dir string
	// Fresh is true if grading happens in a new sandbox, after the agent's is gone.
	Fresh bool
	// NoTurnSandbox and NoVerifierSandbox are true of a Fresh task whose turn, or whose grading, needs none.
	NoTurnSandbox, NoVerifierSandbox bool
	Task                             task.Task

	// Steps are those that the task names, if it does. They then run in place of Task's own, in the sandbox that the task's plan
	// starts, and Combine gives the task's verdict from those that were judged.
	Steps   []Step
	Combine func([]results.Step) task.Verdict
}

// Step is planned as a task of its own, which has its task's id.
type Step struct {
	// Name can be that of a folder.
	Name string
	Entry
}
