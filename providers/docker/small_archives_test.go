package docker_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/providers"
	"github.com/galley/galley/testdata/testenv"
)

func describe(t *testing.T, archive io.Reader) map[string]string {
	entries := map[string]string{}
	for r := tar.NewReader(archive); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		require.NoError(t, err)
		entries[path.Clean(h.Name)] = fmt.Sprintf("%c %o %d:%d %d %s", h.Typeflag, h.Mode&0o7777, h.Uid, h.Gid, h.Size, h.Linkname)
	}
}

// onEachTar gives test a sandbox, a way to fill its /w afresh, and the engine's own view of a path.
func onEachTar(t *testing.T, test func(t *testing.T, sb providers.Sandbox, fill func(string), view func(string) map[string]string)) {
	provider, engine := open(t), connect(t)
	for _, image := range []string{testenv.Busybox, testenv.Debian} {
		t.Run(image, func(t *testing.T) {
			t.Parallel()
			spec := specOf(image)
			spec.Plan.Env = map[string]string{"TAR_OPTIONS": "--exclude=*.txt"}
			sb := start(t, provider, spec)
			test(t, sb, func(script string) {
				require.Empty(t, run(t, sb, providers.Command{Script: "rm -rf /w; mkdir /w; cd /w; " + script, Chore: true}))
			}, func(file string) map[string]string {
				archive, _, err := engine.CopyFromContainer(t.Context(), sb.ID(), file)
				require.NoError(t, err)
				defer archive.Close()
				return describe(t, archive)
			})
		})
	}
}

func TestASmallUploadDoesWhatTheEngineDoes(t *testing.T) {
	file := func(name string) tar.Header { return tar.Header{Name: "w/" + name, Mode: 0o644} }
	link := func(name, to string) tar.Header {
		return tar.Header{Name: "w/" + name, Typeflag: tar.TypeSymlink, Linkname: to}
	}
	folder, long := tar.Header{Name: "w/a/", Typeflag: tar.TypeDir, Mode: 0o755}, strings.Repeat("é", 70)
	cases := map[string]struct {
		before  string
		entries []tar.Header
	}{
		"names and links":          {"", []tar.Header{file("a.txt"), file("i/" + long), link("b", "../"+long), link("c", "/etc")}},
		"an owner with a name":     {"", []tar.Header{{Name: "w/a", Mode: 0o4750, Uid: 7, Gid: 7, Uname: "nobody"}}},
		"a file over a folder":     {"mkdir a; touch a/x", []tar.Header{file("a")}},
		"a file through a link":    {"mkdir real; ln -s real a", []tar.Header{file("a/x")}},
		"a folder over a file":     {"touch a", []tar.Header{folder}},
		"a folder over a link":     {"mkdir -m 700 real; ln -s real a", []tar.Header{folder, file("a/x")}},
		"a file over its own link": {"", []tar.Header{link("a", "/z"), file("a")}},
	}
	onEachTar(t, func(t *testing.T, sb providers.Sandbox, fill func(string), view func(string) map[string]string) {
		for name, c := range cases {
			var archive bytes.Buffer
			w := tar.NewWriter(&archive)
			for _, entry := range c.entries {
				require.NoError(t, w.WriteHeader(&entry))
			}
			require.NoError(t, w.Close())
			upload := func(padding int) map[string]string {
				fill(c.before)
				require.NoError(t, sb.Upload(t.Context(), bytes.NewReader(append(archive.Bytes(), make([]byte, padding)...))))
				return view("/w")
			}
			assert.Equal(t, upload(128<<10), upload(0), name)
		}
	})
}

func TestASmallDownloadGivesWhatTheEngineGives(t *testing.T) {
	onEachTar(t, func(t *testing.T, sb providers.Sandbox, fill func(string), view func(string) map[string]string) {
		fill(`mkdir w hard; echo 1 >w/reward.txt; ln -s w link; echo 1 >'a\tb'; : >"$(printf 'a\tb')"
			echo 1 >hard/m; for name in z b a y c x; do ln hard/m hard/$name; done`)
		for _, file := range []string{"/w/", "/w/w", "/w/link", "/w/link/reward.txt", `/w/a\tb`, "/w/hard"} {
			var archive bytes.Buffer
			require.NoError(t, sb.Download(t.Context(), file, &archive))
			assert.Equal(t, view(file), describe(t, &archive), file)
		}
	})
}
