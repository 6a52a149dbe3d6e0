package daemon

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStoredRecordOpens(t *testing.T) {
	images, err := record("testdata").read()
	require.NoError(t, err)
	require.Len(t, images, 2)
	assert.Equal(t, Made{
		ID:         "sha256:39e6e0897df0c9d1b45dd68f9682173913f9d619901da66b461c35ec2dc03534",
		Names:      []string{ImageKey("galley-build:9bfe43bf2581e7a397a51943-e590bbd91b0c")},
		Dockerfile: "/home/user/my-tasks/fix-login/environment/Dockerfile",
		Tagged:     time.Date(2027, 1, 1, 5, 44, 17, 252455736, time.UTC),
		Bytes:      203423744,
	}, images[1])
}

func TestARecordThatCannotBeReadIsLeftAsItIs(t *testing.T) {
	for text, want := range map[string]string{`{"version": 2, "images": {}}`: "has version 2", `{"version": 1, "ima`: "is damaged"} {
		r := record(t.TempDir())
		require.NoError(t, os.WriteFile(r.path("images.json"), []byte(text), 0o644))
		require.ErrorContains(t, r.change(t.Context(), "id", func(*Made) error { return nil }), want)
		after, err := os.ReadFile(r.path("images.json"))
		require.NoError(t, err)
		assert.Equal(t, text, string(after))
	}
}

func TestTheHoldsOfADeadGalleyDoNotCount(t *testing.T) {
	dead, alive := &Daemon{record: record(t.TempDir())}, &Daemon{}
	alive.record = dead.record
	dead.Hold(t.Context(), "a", "b")
	alive.Hold(t.Context(), "b")
	defer alive.holds.close()
	require.NoError(t, dead.holds.file.Close()) // as the kernel does
	held, err := alive.record.held()
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"b": 1}, held)
	assert.NoFileExists(t, dead.holds.file.Name())
}
