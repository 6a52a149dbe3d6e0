package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing/fstest"
)

// The trivial task. Its scripts work in each runner's sandboxes, and on host_process.
const (
	taskCPUs     = 1
	taskMemoryMB = 512
	solveScript  = "#!/bin/sh\necho done >\"$GALLEY_ROOT/tmp/done\"\n"
	testScript   = "#!/bin/sh\nif [ -s \"$GALLEY_ROOT/tmp/done\" ]; then echo 1; else echo 0; fi >\"$GALLEY_ROOT/logs/verifier/reward.txt\"\n"
)

// tasks is a benchmark's tasks, and the agent that solves them.
type tasks struct {
	benchmark, dir string
	count          int
	agent          agent
}

// agent is how each runner is told of one.
type agent struct {
	galley    []string
	harbor    string
	harborEnv []string
}

// writeTasks writes trivial tasks in Harbor's format, for the oracle. With no image they are for host_process.
func (b *bench) writeTasks(count int, image string) (tasks, error) {
	task := fstest.MapFS{
		"instruction.md":    {Data: []byte("Write to /tmp/done.\n")},
		"task.toml":         {Data: []byte("version = \"1.0\"\n")},
		"solution/solve.sh": {Data: []byte(solveScript), Mode: 0o755},
		"tests/test.sh":     {Data: []byte(testScript), Mode: 0o755},
	}
	if image != "" {
		task["task.toml"].Data = fmt.Appendf(task["task.toml"].Data,
			"[environment]\ndocker_image = %q\ncpus = %d\nmemory_mb = %d\n", image, taskCPUs, taskMemoryMB)
		task["environment/Dockerfile"] = &fstest.MapFile{Data: []byte("FROM " + image + "\n")}
	}
	dir, err := os.MkdirTemp(b.dir, "tasks-")
	for i := 0; i < count && err == nil; i++ {
		err = os.CopyFS(filepath.Join(dir, fmt.Sprintf("task-%05d", i)), task)
	}
	return tasks{"harbor", dir, count, agent{galley: []string{"oracle"}, harbor: "oracle"}}, err
}

// setUser has the agent of the first task run as user.
func (t tasks) setUser(user string) error {
	file := filepath.Join(t.dir, "task-00000", "task.toml")
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return os.WriteFile(file, fmt.Appendf(text, "[agent]\nuser = %q\n", user), 0o644)
}

func (t tasks) allPassed(passed int) error {
	if passed != t.count {
		return fmt.Errorf("%d of %d tasks passed", passed, t.count)
	}
	return nil
}
