package engine_test

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/testdata/testenv"
)

// onMovingTag returns the options of two tasks whose image has a name of its own. moveTo gives that name to another
// image, and returns its id.
func onMovingTag(t *testing.T) (opts engine.Options, moveTo func(source string) string) {
	t.Parallel()
	opts = onDocker(t, tasks{"a": {}, "b": {}})
	name, docker := "moving/"+strings.ToLower(rand.Text()), dockerEngine(t)
	opts.EnvParams = plan.Params{"image": name}
	t.Cleanup(func() { _, _ = docker.ImageRemove(context.Background(), name, image.RemoveOptions{}) })
	return opts, func(source string) string {
		assert.NoError(t, docker.ImageTag(t.Context(), source, name)) //nolint:testifylint // it also runs in the run's goroutines
		found, err := docker.ImageInspect(t.Context(), name)
		assert.NoError(t, err)
		return found.ID
	}
}

func TestAResumeInAnotherImageOfTheSameNameIsRefused(t *testing.T) {
	opts, moveTo := onMovingTag(t)
	was := moveTo(testenv.Busybox)
	first := mustRun(t, opts)
	require.NoError(t, os.RemoveAll(attemptOf(t, first, "b").Dir))

	opts.Reuse = first.RunID
	now := moveTo(testenv.Debian)
	_, err := engine.Run(t.Context(), opts)
	require.ErrorAs(t, err, new(*engine.PreflightError))
	require.ErrorContains(t, err, "has changed: it was "+was+" for the task a, and is "+now+" for b")

	moveTo(testenv.Busybox)
	assert.Equal(t, 2, mustRun(t, opts).Passed)
}

func TestARunStaysInItsImageWhenTheNameMoves(t *testing.T) {
	opts, moveTo := onMovingTag(t)
	was := moveTo(testenv.Busybox)
	opts.Concurrency = 1
	opts.OnEvent = atFirst(results.PhaseAgent, func() { moveTo(testenv.Debian) })
	summary := mustRun(t, opts)
	require.Equal(t, 2, summary.Passed)
	for _, a := range summary.Attempts {
		require.Len(t, a.Images, 1)
		assert.Equal(t, was, a.Images[0].ID)
	}
}

func TestShardsInTwoImagesOfOneNameDoNotMerge(t *testing.T) {
	opts, moveTo := onMovingTag(t)
	var dirs []string
	for i, source := range []string{testenv.Busybox, testenv.Debian} {
		moveTo(source)
		opts.Shard = engine.Shard{Index: i + 1, Count: 2}
		dirs = append(dirs, mustRun(t, opts).Dirs...)
	}
	_, err := results.Summarize(dirs...)
	assert.ErrorContains(t, err, "has changed")
}

// writeDockerfile gives a task one that builds on BusyBox, and returns its folder.
func writeDockerfile(t *testing.T, opts engine.Options, task, steps string) string {
	dir := filepath.Join(opts.Path, task, "environment")
	require.NoError(t, os.Mkdir(dir, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM "+testenv.Busybox+"\n"+steps), 0o644))
	return dir
}

func TestADockerfileIsBuiltAheadUnlessAttemptsRunOneAtATime(t *testing.T) {
	t.Parallel()
	for concurrency, builder := range map[int]string{1: "c", 2: ""} { // a build ahead is no task's
		atHand := testenv.Task{Settings: "[environment]\ndocker_image = '" + testenv.Busybox + "'", Solve: "sleep 1"}
		opts := onDocker(t, tasks{"a": atHand, "b": atHand, "c": {}})
		opts.EnvParams, opts.Concurrency = nil, concurrency
		dir := writeDockerfile(t, opts, "c", "ENV OWN="+rand.Text())
		var builders []string
		opts.OnEvent = func(e engine.Event) {
			if strings.HasPrefix(e.Message, "building "+dir) {
				builders = append(builders, e.Task)
			}
		}
		assert.Equal(t, 3, mustRun(t, opts).Passed)
		assert.Equal(t, []string{builder}, builders)
	}
}
