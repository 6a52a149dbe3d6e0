package harbor

import (
	"archive/tar"
	"bytes"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/testdata/testenv"
)

// Harbor hands the patterns to GNU tar, so that is the judge.
func TestExcludesMatchAsTarDoes(t *testing.T) {
	if version, _ := exec.Command("tar", "--version").Output(); !bytes.Contains(version, []byte("GNU")) {
		testenv.Lack(t, "GNU tar", "put it on the PATH as tar")
	}
	files := map[string]string{
		"x/y.tmp": "", "cache/y": "", "cached": "", "a/b/c": "", "a/c/b": "", "x/a/b/c": "", "build/deep/er.o": "", "app/1": "",
	}
	dir := testenv.Write(t, files)
	for _, pattern := range []string{
		"*.tmp", "cache", "cache/", "cache/*", "./a/b", "a/b", "/a", "build/*.o", "**/b", "cache?", "[!a]", "app", "a*c",
	} {
		archive, err := exec.Command("tar", "-cf", "-", "--exclude="+pattern, "-C", dir, ".").Output()
		require.NoError(t, err)
		packed, r := map[string]bool{}, tar.NewReader(bytes.NewReader(archive))
		for header, err := r.Next(); err == nil; header, err = r.Next() {
			packed[header.Name] = true
		}
		for name := range files {
			assert.Equal(t, !packed["./"+name], artifact{exclude: []string{pattern}}.excludes("/"+name), "%s %s", pattern, name)
		}
	}
}
