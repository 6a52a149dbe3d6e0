package recipe

import (
	"encoding/gob"
	"slices"
	"sync"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/starlib"
)

// The parent sends orders to the worker's standard input and reads answers from its standard output, both as gob.
// The two are one program, so the format has no version. The worker opens no file: it asks the parent for each.

// An order has one field set.
type order struct {
	// Limits comes first, and is answered when they are in force.
	Limits *Limits
	// Load names the next package, and is answered with its Recipes.
	Load *loadJob
	// Apply is answered once for each of its recipes, up to the first that fails.
	Apply *applyJob
	// Test is answered with a file's Tests or, if it names one, with how that went.
	Test *testJob
	// File follows an answer with Read.
	File *fileText
}

type loadJob struct {
	Dir   string
	Cover bool
}

type testJob struct {
	File, Name string
}

type applyJob struct {
	Request plan.Request
	Task    plan.Task
	// Writes and Applied are the work of the recipes that have run already.
	Writes  []plan.Write
	Applied []string
	// Recipes are places among all that the worker has loaded.
	Recipes []int
}

type fileText struct {
	Text, Err string
}

type answer struct {
	// An answer with one of these three is an aside, and another follows.
	Print   string
	Running string
	Read    *fileName

	Failure           *failure
	Recipes, Unlisted []Info
	Tests             []starlib.Test
	Matched           bool
	Writes            []plan.Write
	// Covered are the statements that have loaded (false) or first run (true) since the last answer.
	Covered map[starlib.Statement]bool
}

type fileName struct {
	Package int
	Name    string
}

// registerTypes tells gob of the types that [plan.Normalize] returns.
var registerTypes = sync.OnceFunc(func() {
	gob.Register(map[string]any{})
	gob.Register([]any{})
})

func newApplyJob(req plan.Request, task plan.Task, d plan.Draft) (*applyJob, error) {
	req.Model.Params = nil // recipes are not shown these
	for _, params := range []*plan.Params{&req.Benchmark.Params, &req.Harness.Params, &req.Environment.Params, &task.Metadata} {
		if len(*params) > 0 {
			v, err := plan.Normalize(*params)
			if err != nil {
				return nil, err
			}
			*params = v.(map[string]any)
		}
	}
	writes := slices.DeleteFunc(d.Writes(), func(w plan.Write) bool { return w.By != plan.ByRecipe })
	return &applyJob{Request: req, Task: task, Writes: writes, Applied: d.Plan().Recipes}, nil
}
