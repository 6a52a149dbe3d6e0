package testenv

import (
	"cmp"
	"testing"
)

// Task is a task in Harbor's format, with scripts for sh.
type Task struct {
	// Settings is task.toml.
	Settings string
	Solve    string
	// Test's exit status decides the reward, unless it exits by itself. It may write to $reward. It defaults to true.
	Test string
}

// Tasks writes a folder of tasks, keyed by id.
func Tasks(t testing.TB, tasks map[string]Task) string {
	t.Helper()
	files := map[string]string{}
	for id, task := range tasks {
		files[id+"/task.toml"] = task.Settings
		files[id+"/instruction.md"] = "Do as the solution does.\n"
		files[id+"/solution/solve.sh"] = "#!/bin/sh\n" + task.Solve + "\n"
		files[id+"/tests/test.sh"] = "#!/bin/sh\nreward=$GALLEY_LOGS_DIR/verifier/reward.txt\n" +
			"if {\n" + cmp.Or(task.Test, "true") + "\n}; then echo 1 >\"$reward\"; else echo 0 >\"$reward\"; fi\n"
	}
	return Write(t, files)
}
