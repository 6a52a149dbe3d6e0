package docker_test

import (
	"context"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/providers"
	"github.com/galley/galley/testdata/fakeregistry"
)

// withOwnRecord keeps a test from pruning the images of the others.
func withOwnRecord(t *testing.T) *fakeregistry.Registry {
	t.Setenv("GALLEY_CACHE_DIR", t.TempDir())
	return fakeregistry.Start(t)
}

// keeper stands for one galley.
func keeper(t *testing.T) providers.ImageKeeper { return open(t).(providers.ImageKeeper) }

func pull(t *testing.T, name, platform string) {
	_, err := keeper(t).PullImage(t.Context(), providers.NeededImage{Name: name, Platform: platform}, func(string) {})
	assert.NoError(t, err)
}

func pullAsUser(t *testing.T, name string) {
	messages, err := connect(t).ImagePull(t.Context(), name, image.PullOptions{})
	require.NoError(t, err)
	defer messages.Close()
	_, err = io.Copy(io.Discard, messages)
	require.NoError(t, err)
}

// prune returns "removed", or why it was kept, for each image.
func prune(t *testing.T, dryRun bool) map[string]string {
	pruned, err := keeper(t).PruneImages(t.Context(), dryRun)
	require.NoError(t, err)
	outcomes := map[string]string{}
	for _, image := range pruned {
		outcomes[image.Name] = image.Kept
		if image.Removed {
			outcomes[image.Name] = "removed"
		}
	}
	return outcomes
}

func idOf(t *testing.T, name string) string {
	found, _ := connect(t).ImageInspect(t.Context(), name)
	return found.ID
}

func TestPruneRemovesWhatSeveralGalleysPulledAndBuilt(t *testing.T) {
	r := withOwnRecord(t)
	names := []string{r.Add("a", 0), r.Add("b", 0), r.Add("c", 0)}
	var galleys sync.WaitGroup
	for _, name := range names {
		galleys.Go(func() { pull(t, name, "") })
	}
	galleys.Wait()
	names = append(names, r.Add("base", 0))
	sb := start(t, open(t), built(t, "FROM "+names[3]+"\nCOPY Dockerfile /\n"))
	names = append(names, sb.(providers.ImageReporter).Images()[0].ID)
	require.NoError(t, sb.Close(t.Context()))

	assert.Len(t, prune(t, true), len(names))
	for _, name := range names {
		assert.NotEmpty(t, idOf(t, name), "after a dry run")
	}
	assert.Len(t, prune(t, false), len(names))
	for _, name := range names {
		assert.Empty(t, idOf(t, name), name)
	}
	assert.Empty(t, prune(t, false))
}

func TestPruneLeavesTheUsersImages(t *testing.T) {
	r, d := withOwnRecord(t), connect(t)
	had, tagged, again, moved, platforms := r.Add("had", 0), r.Add("tagged", 0), r.Add("again", 0), r.Add("moved", 0), r.Add("two", 0, runtime.GOARCH, foreign)
	pullAsUser(t, had)
	pullAsUser(t, platforms)
	// This one the user has by its digest alone, so galley's pull only adds a name.
	byDigest := r.Add("digest", 0)
	pullAsUser(t, byDigest)
	found, err := d.ImageInspect(t.Context(), byDigest)
	require.NoError(t, err)
	_, err = d.ImageRemove(t.Context(), byDigest, image.RemoveOptions{})
	require.NoError(t, err)
	pullAsUser(t, found.RepoDigests[0])
	own, hadID := r.Repository+"-"+unique(), idOf(t, platforms)
	t.Cleanup(func() {
		for _, name := range []string{own, found.ID, hadID} {
			_, _ = d.ImageRemove(context.Background(), name, image.RemoveOptions{Force: true})
		}
	})

	for _, name := range []string{had, tagged, again, moved, byDigest} {
		pull(t, name, "")
	}
	pull(t, platforms, "linux/"+foreign)
	require.NoError(t, d.ImageTag(t.Context(), tagged, own))
	pullAsUser(t, again)
	pulledAgain, err := d.ImageInspect(t.Context(), again)
	require.NoError(t, err)
	old := idOf(t, moved)
	pullAsUser(t, r.Add("moved", 0))

	outcomes := prune(t, false)
	delete(outcomes, moved) // which the engine may have removed itself
	want := map[string]string{tagged: "it has been given the name " + own + ":latest", again: "it has been pulled or tagged since"}
	if pulledAgain.Descriptor == nil { // only the containerd store notes a pull that fetched nothing
		want[again] = "removed"
	}
	assert.Equal(t, want, outcomes)
	for _, name := range []string{had, tagged, own, moved, byDigest, platforms} {
		assert.NotEmpty(t, idOf(t, name), name)
	}
	assert.Empty(t, idOf(t, old))
}

func TestPruneLeavesWhatIsInUse(t *testing.T) {
	r, d := withOwnRecord(t), connect(t)
	stopped, released, closed, base := r.Add("stopped", 0), r.Add("released", 0), r.Add("closed", 0), r.Add("base", 0)
	for _, name := range []string{stopped, released, closed, base} {
		pull(t, name, "")
	}
	created, err := d.ContainerCreate(t.Context(), &container.Config{Image: stopped, Cmd: []string{"true"}}, nil, nil, nil, "")
	require.NoError(t, err)
	running := open(t)
	release := running.(providers.ImageKeeper).HoldImages(t.Context(), specOf(released))
	running.(providers.ImageKeeper).HoldImages(t.Context(), specOf(closed), built(t, "FROM "+base))

	const held = "a running galley needs it"
	assert.Equal(t, map[string]string{stopped: "the container " + created.ID[:12] + " uses it", released: held, closed: held, base: held}, prune(t, false))
	require.NoError(t, d.ContainerRemove(t.Context(), created.ID, container.RemoveOptions{}))
	release()
	assert.Equal(t, map[string]string{stopped: "removed", released: "removed", closed: held, base: held}, prune(t, false))
	require.NoError(t, running.Close())
	assert.Equal(t, map[string]string{closed: "removed", base: "removed"}, prune(t, false))
}

func TestAPullGoesOnWithoutItsRecord(t *testing.T) {
	name := withOwnRecord(t).Add("a", 0)
	t.Setenv("GALLEY_CACHE_DIR", "/dev/null")
	var notes []string
	pulled, err := keeper(t).PullImage(t.Context(), providers.NeededImage{Name: name}, func(note string) { notes = append(notes, note) })
	require.NoError(t, err)
	assert.True(t, pulled)
	assert.Contains(t, strings.Join(notes, "\n"), "galley will never remove "+name)
}
