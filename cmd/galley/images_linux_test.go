package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/testdata/fakeregistry"
	"github.com/galley/galley/testdata/testenv"
)

// TestTheGuideToImages follows it, with local tasks in place of the benchmark's: one whose image the engine has, and one
// whose image only a registry has.
func TestTheGuideToImages(t *testing.T) {
	t.Parallel()
	r := fakeregistry.Start(t)
	name, absent := r.Add("v1", 0), r.Repository+":absent"
	task := func(image string) testenv.Task {
		return testenv.Task{Settings: fmt.Sprintf("[environment]\ndocker_image = %q", image)}
	}
	commands, dir := "exec >out\n"+strings.ReplaceAll(blocksOf(t, "images.md"), "swebench_verified", `harbor --path "$TASKS"`), t.TempDir()
	env := []string{"GALLEY_CACHE_DIR=" + t.TempDir(), "TASKS=" + testenv.Tasks(t, map[string]testenv.Task{"a": task(name), "b": task(testenv.Busybox)})}
	follow(t, commands, dir, env...)
	assert.Equal(t, name+"\n"+testenv.Busybox+"\n", readPage(t, filepath.Join(dir, "images.txt")))
	// The helper's image is in this record only if no other test has made it. With it comes a total.
	printed := regexp.MustCompile(`.*(galley-helper| 2 images, of up to ).*\n`).ReplaceAllString(readPage(t, filepath.Join(dir, "out")), "")
	assert.Regexp(t, fmt.Sprintf(`^1 pulled, 1 already present, 0 failed\nwould remove %s \(.*B\)\nremoved %[1]s \(.*B\)\n$`, name), printed)

	failing := exec.Command("galley", "images", "pull", "harbor", "--path", testenv.Tasks(t, map[string]testenv.Task{"a": task(absent), "b": task(name)}))
	failing.Env = append(failing.Environ(), env...)
	out, err := failing.Output()
	require.EqualError(t, err, "exit status 1")
	assert.Regexp(t, `^failed: pulling `+absent+`: .*\n1 pulled, 0 already present, 1 failed\n$`, string(out))
}
