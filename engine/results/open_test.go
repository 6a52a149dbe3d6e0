package results

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/testdata/testenv"
)

func TestNoLinkOutOfARunIsFollowedAndNoPipeRead(t *testing.T) {
	const result = "attempts/a/1/result.json"
	files := map[string]string{
		RunFile: `{"version": 2, "k": 1, "tasks": [{"id": "a", "folder": "a"}]}`, TasksFile: `{"id": "a"}`,
		result: `{"task": "a", "attempt": 1, "status": "passed", "score": 1}`, "attempts/a/1/plan.json": "{}",
	}
	read := func(dir string) error {
		f, err := Read(dir)
		if err != nil {
			return err
		} else if _, err := f.Metadata(); err != nil {
			return err
		}
		a, err := f.Attempt(f.Run.Tasks[0], 1)
		if err == nil {
			_, err = a.Plan()
		}
		return err
	}
	outside := testenv.Write(t, files)
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(outside, link))
	require.NoError(t, read(link))

	for _, name := range []string{RunFile, TasksFile, AttemptsDir, "attempts/a", result, "attempts/a/1/plan.json"} {
		dir := testenv.Write(t, files)
		place := filepath.Join(dir, name)
		require.NoError(t, os.RemoveAll(place))
		require.NoError(t, os.Symlink(filepath.Join(outside, name), place))
		require.ErrorContains(t, read(dir), place, name)
		if files[name] != "" {
			require.NoError(t, os.Remove(place))
			require.NoError(t, syscall.Mkfifo(place, 0o644))
			assert.ErrorContains(t, read(dir), place+": it is not a plain file")
		}
	}
}
