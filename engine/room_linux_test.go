package engine_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/testdata/fakeregistry"
	"github.com/galley/galley/testdata/testenv"
)

// withOwnImages gives each of so many tasks an image of that size, which only a registry has.
func withOwnImages(t *testing.T, count, size int) (_ engine.Options, _ *fakeregistry.Registry, names []string) {
	t.Setenv("GALLEY_CACHE_DIR", t.TempDir())
	r, all := fakeregistry.Start(t), tasks{}
	for i := range count {
		names = append(names, r.Add(fmt.Sprint(i), size))
		all[fmt.Sprint(i)] = testenv.Task{Settings: fmt.Sprintf("[environment]\ndocker_image = %q", names[i])}
	}
	opts := onDocker(t, all)
	opts.EnvParams, opts.MaxRetries = nil, engine.NoRetries
	return opts, r, names
}

func useSmallEngine(t *testing.T) {
	onSmallDisk(t, nil)
	t.Setenv("GALLEY_TEST_DOCKER", os.Getenv("DOCKER_HOST"))
}

func TestImagesThatOutgrowTheDiskAreEachPulledOnce(t *testing.T) {
	useSmallEngine(t)
	opts, r, names := withOwnImages(t, 8, 8<<20)
	opts.Concurrency = 4
	summary, err := engine.RunExperiment(t.Context(), experimentOf(opts, harness("oracle"), func(o *engine.Options) { o.Harness, o.K = "nop", 2 }))
	require.NoError(t, err)
	assert.Equal(t, []int{8, 16}, []int{summary.Runs[0].Passed, summary.Runs[1].Passed})
	for _, name := range names {
		assert.Equal(t, 1, r.Pulls(name), name)
	}
	_, err = dockerEngine(t).ImageInspect(t.Context(), testenv.Busybox)
	assert.NoError(t, err, "the user's own image")
}

func TestPullsStopShortOfAFullDiskAndARunBeginsWithWhatTheyFetched(t *testing.T) {
	useSmallEngine(t)
	opts, r, names := withOwnImages(t, 7, 9<<20)
	opts.Tasks = []string{"[1-6]"}
	pulled, err := engine.PullImages(t.Context(), engine.ImagesRequest{Run: opts, Drivers: opts.Drivers})
	require.ErrorContains(t, err, "no room for all of the images")
	assert.Equal(t, []string{"pulled", "skipped"}, []string{pulled[0].Status, pulled[5].Status})

	opts.Tasks = nil
	assert.Equal(t, 7, mustRun(t, opts).Passed)
	for _, name := range names {
		assert.Equal(t, 1, r.Pulls(name), name)
	}
}

func TestAResumeFreesTheImagesOfTasksThatAreDone(t *testing.T) {
	useSmallEngine(t)
	opts, _, names := withOwnImages(t, 2, 20<<20)
	opts.Limit = 1
	opts.Reuse, opts.Limit = mustRun(t, opts).RunID, 2
	assert.Equal(t, 2, mustRun(t, opts).Passed)
	_, err := dockerEngine(t).ImageInspect(t.Context(), names[0])
	assert.Error(t, err)
}

func TestBuildsThatOutgrowTheDiskLeaveNothingInTheBuildersCache(t *testing.T) {
	useSmallEngine(t)
	t.Setenv("GALLEY_CACHE_DIR", t.TempDir())
	opts := onDocker(t, tasks{"a": {}, "b": {}, "c": {}, "d": {}, "e": {}, "f": {}, "g": {}})
	opts.EnvParams, opts.MaxRetries = nil, engine.NoRetries
	for _, id := range "abcdefg" {
		writeDockerfile(t, opts, string(id), "RUN head -c 9000000 /dev/urandom >/"+rand.Text())
	}
	defer func() {
		_, err := engine.PruneImages(t.Context(), opts.Drivers, false)
		assert.NoError(t, err)
	}()
	assert.Equal(t, 7, mustRun(t, opts).Passed)
}

func TestOnARoomyDiskEveryTaskGoesFirstAndNoImageIsRemoved(t *testing.T) {
	opts, _, names := withOwnImages(t, 3, 0)
	opts.K, opts.Concurrency = 2, 1
	var order []string
	opts.OnEvent = func(e engine.Event) {
		if e.Kind == engine.EventPhase && e.Phase == results.PhaseAgent {
			order = append(order, e.Task)
			pruned, err := engine.PruneImages(t.Context(), opts.Drivers, len(order) > 4)
			assert.NoError(t, err) //nolint:testifylint // it runs in the run's goroutines
			for _, image := range pruned {
				assert.False(t, image.Removed, "%s was pruned while the run needed it", image.Name)
			}
		}
	}
	mustRun(t, opts)
	assert.Equal(t, []string{"0", "1", "2", "0", "1", "2"}, order)
	for _, name := range names {
		_, err := dockerEngine(t).ImageInspect(t.Context(), name)
		assert.NoError(t, err)
	}
}
