package docker_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"path"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/api/types/image"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/testdata/testenv"
)

// registry serves one image, as team/app, to the user "user".
type registry struct {
	address string
	// throttle is how many of the first pulls get a 429.
	throttle, pulls atomic.Int32
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func startRegistry(t *testing.T) *registry {
	d := connect(t)
	files, err := d.ContainerExport(t.Context(), start(t, open(t), specOf(testenv.Busybox)).ID())
	require.NoError(t, err)
	defer files.Close()
	layer, err := io.ReadAll(files)
	require.NoError(t, err)
	config := fmt.Appendf(nil, `{"architecture": %q, "os": "linux", "author": %q, "config": {"Env": ["PATH=/bin"]},
		"rootfs": {"type": "layers", "diff_ids": [%q]}}`, runtime.GOARCH, rand.Text(), digest(layer))
	const kind = "application/vnd.docker.distribution.manifest.v2+json"
	manifest := fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q,
		"config": {"mediaType": "application/vnd.docker.container.image.v1+json", "digest": %q, "size": %d},
		"layers": [{"mediaType": "application/vnd.docker.image.rootfs.diff.tar.gzip", "digest": %q, "size": %d}]}`,
		kind, digest(config), len(config), digest(layer), len(layer))
	content := map[string][]byte{digest(layer): layer, digest(config): config, digest(manifest): manifest, "v1": manifest}

	listener := testenv.ListenBesideEngine(t)
	r := &registry{address: listener.Addr().String()}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		refuse := func(status int, code string) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"errors": [{"code": %q, "message": %q}]}`, code, strings.ToLower(code))
		}
		if req.URL.Path == "/v2/" { // each pull starts here
			r.pulls.Add(1)
		}
		user, password, _ := req.BasicAuth()
		data := content[path.Base(req.URL.Path)]
		switch {
		case user != "user" || password != "plainword-4821":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			refuse(http.StatusUnauthorized, "UNAUTHORIZED")
		case r.pulls.Load() <= r.throttle.Load():
			w.Header().Set("Retry-After", "1")
			refuse(http.StatusTooManyRequests, "TOOMANYREQUESTS")
		case data == nil:
			refuse(http.StatusNotFound, "MANIFEST_UNKNOWN")
		default:
			w.Header().Set("Content-Type", kind)
			w.Header().Set("Docker-Content-Digest", digest(data))
			http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(data))
		}
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Close()
		_, _ = d.ImageRemove(context.Background(), r.address+"/team/app:v1", image.RemoveOptions{Force: true})
	})
	return r
}

func (r *registry) logIn(t *testing.T, password string) {
	auth := base64.StdEncoding.EncodeToString([]byte("user:" + password))
	t.Setenv("DOCKER_CONFIG", testenv.Write(t, map[string]string{
		"config.json": fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.address, auth),
	}))
}

func TestSandboxesThatShareAnImageCauseOnePull(t *testing.T) {
	testenv.Docker(t)
	r := startRegistry(t)
	r.logIn(t, "plainword-4821")
	r.throttle.Store(2)
	provider := open(t)
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			sb, err := provider.Start(t.Context(), specOf(r.address+"/team/app:v1"))
			if assert.NoError(t, err) {
				assert.NoError(t, sb.Close(t.Context()))
			}
		})
	}
	group.Wait()
	assert.EqualValues(t, 3, r.pulls.Load(), "two that were throttled, and one that worked")
}

func TestARefusedPullIsNotTriedAgain(t *testing.T) {
	testenv.Docker(t)
	r := startRegistry(t)
	for _, c := range []struct{ password, tag, want string }{
		{"wrong", "v1", "unauthorized"},
		{"plainword-4821", "no-such-tag", "not found"},
	} {
		r.logIn(t, c.password)
		r.pulls.Store(0)
		provider, ref := open(t), r.address+"/team/app:"+c.tag
		for range 2 {
			_, err := provider.Start(t.Context(), specOf(ref))
			requireFault(t, err, plan.FaultImage, false, c.want)
			require.ErrorContains(t, err, ref)
		}
		assert.EqualValues(t, 1, r.pulls.Load())
	}
}

func TestAPrefetchedImageIsNotPulledAgain(t *testing.T) {
	testenv.Docker(t)
	r := startRegistry(t)
	r.logIn(t, "plainword-4821")
	provider, spec := open(t), specOf(r.address+"/team/app:v1")
	provider.(providers.Prefetcher).Prefetch(t.Context(), spec)
	assert.EqualValues(t, 1, r.pulls.Load())
	start(t, provider, spec)
	assert.EqualValues(t, 1, r.pulls.Load())
}
