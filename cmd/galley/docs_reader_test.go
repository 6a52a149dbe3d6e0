package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/testdata/testenv"
)

// A reader types a page's commands in one folder, with no model, Docker or network.
type reader struct {
	t   *testing.T
	dir string
}

func (r reader) shell(line string) (string, error) {
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", line)
	// Whatever a page comes to say, a download gets no further than loopback.
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), "HTTPS_PROXY=http://127.0.0.1:1", "HTTP_PROXY=http://127.0.0.1:1", "NO_PROXY=",
		"no_proxy=", "GIT_ALLOW_PROTOCOL=file")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// mustRun runs a line whose sandboxes, if it makes any, are processes on this machine.
func (r reader) mustRun(line string) {
	out, err := r.shell(strings.Replace(line, "galley run harbor ", "galley run --env host_process harbor ", 1))
	r.t.Log("$ " + line)
	assert.NoError(r.t, err, "$ %s\n%s", line, out)
}

// prepare reports whether a call can be run. If so, it makes stand-ins for the runs and the tasks that the call takes for granted.
func (r reader) prepare(cmd *cobra.Command, words []string) bool {
	var runs, files []string
	args, tasks := cmd.Flags().Args(), flagValue(cmd, "path")
	switch name := strings.TrimPrefix(cmd.CommandPath(), "galley "); name {
	case "galley", "list", "recipe list", "recipe new", "recipe schema", "task new", "sandbox init":
	case "recipe check", "recipe test", "recipe lock":
		if files = args; len(args) == 0 {
			files = []string{"__init__.star"}
		}
	case "summary", "compare", "export", "regrade":
		runs = strings.Split(strings.Join(args, "+"), "+")
	case "task check":
		if tasks = args[0]; !cmd.Flags().Changed("files-only") {
			return false
		}
	case "plan", "run":
		if id := flagValue(cmd, "reuse"); id != "" {
			runs = []string{"results/" + id}
		} else if len(args) == 0 || args[0] != "demo" && (args[0] != "harbor" || tasks == "") {
			return false
		}
		if name == "run" && (len(args) > 2 || cmd.Flags().Changed("env")) {
			return false
		}
	default: // it serves, waits for a person, or acts on sandboxes that other tests own
		return false
	}

	files = append(files, flagValue(cmd, "recipe-dir"), flagValue(cmd, "against"), flagValue(cmd, "config"))
	isFile := func(name string) bool { return filepath.Ext(name) != "" && !r.has(name) }
	if slices.ContainsFunc(words, placeholder.MatchString) || slices.ContainsFunc(append(runs, tasks), isFile) ||
		slices.ContainsFunc(files, func(name string) bool { return !r.has(name) }) {
		return false
	}
	switch {
	case tasks == "":
	case cmd.Name() == "run" || cmd.Name() == "regrade":
		r.makeTasks(tasks, "")
	default: // it only plans, for a provider that needs an image
		r.makeTasks(tasks, "[environment]\ndocker_image = '"+testenv.Debian+"'\n")
	}
	for _, run := range runs {
		r.makeRun(run)
	}
	return true
}

// placeholder matches a word in capitals, or the empty one that a variable leaves.
var placeholder = regexp.MustCompile(`^[A-Z_]*$`)

// flagValue returns what was given for a flag, or the first of several values.
func flagValue(cmd *cobra.Command, name string) string {
	if !cmd.Flags().Changed(name) {
		return ""
	}
	if values, err := cmd.Flags().GetStringArray(name); err == nil {
		return values[0]
	}
	return cmd.Flag(name).Value.String()
}

func (r reader) has(name string) bool {
	_, err := os.Stat(filepath.Join(r.dir, name))
	return err == nil
}

// makeTasks writes three tasks, with the names and the metadata that the pages select by.
func (r reader) makeTasks(folder, settings string) {
	if !r.has(folder) {
		task := testenv.Task{Settings: settings + "[metadata]\ndifficulty = 'easy'\n[verifier]\nenvironment_mode = 'separate'\n"}
		tasks := testenv.Tasks(r.t, map[string]testenv.Task{"django__1": task, "django__2": task, "django__3": task})
		require.NoError(r.t, os.CopyFS(filepath.Join(r.dir, folder), os.DirFS(tasks)))
	}
}

// makeRun runs one task. A name such as shard-2 says which, since runs that are merged must not overlap.
func (r reader) makeRun(folder string) {
	if !r.has(folder) {
		r.makeTasks("my-tasks", "")
		task := cmp.Or(regexp.MustCompile(`\d$`).FindString(folder), "1")
		r.mustRun(fmt.Sprintf("galley run harbor oracle --path my-tasks --task django__%s --results-dir %s --run-id %s",
			task, filepath.Dir(folder), filepath.Base(folder)))
	}
}

func TestDocsReaderRunsWhatNeedsNothing(t *testing.T) {
	t.Parallel()
	r := reader{t, testenv.Write(t, map[string]string{"mine/__init__.star": ""})}
	for line, want := range map[string]bool{
		"--version": true, "plan demo --env modal --recipe-dir mine": true, "run harbor nop --path tasks": true, "summary results/a": true,
		"plan demo --recipe-dir theirs": false, "plan swebench_verified": false, "run demo oracle --env docker": false,
		"run demo bash_agent gpt-5": false, "run --reuse RUN_ID": false, "compare results/a.experiment.json": false, "clean": false,
	} {
		words := strings.Fields(line)
		assert.Equal(t, want, r.prepare(parseCall(t, words), words), line)
	}
}
