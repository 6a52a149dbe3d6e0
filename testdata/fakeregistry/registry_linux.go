package fakeregistry

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/providers/docker/daemon"
	"github.com/galley/galley/testdata/testenv"
)

// Registry has images that hold this machine's BusyBox whatever their platform, so they run as if by emulation, and $ARCH
// tells which it is.
type Registry struct {
	// Repository is the name of its images, less their tags.
	Repository string
	// Fail, if it is set, is called first, and reports whether it has answered.
	Fail atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]

	t       testing.TB
	engine  *daemon.Daemon
	busybox ocispec.Descriptor

	mu      sync.Mutex
	content map[string]*served // by digest or tag
	// own is the layer that each image shares with no other, by the image's name.
	own map[string]*served
}

type served struct {
	kind      string
	data      []byte
	downloads int
}

// Start returns a registry with no image. When the test ends, its images are removed from the engine.
func Start(t testing.TB) *Registry {
	listener := testenv.ListenBesideEngine(t)
	d, err := daemon.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { d.Close() })
	created, err := d.ContainerCreate(t.Context(), &container.Config{Image: testenv.Busybox}, nil, nil, nil, "")
	require.NoError(t, err)
	defer func() { require.NoError(t, d.ContainerRemove(t.Context(), created.ID, container.RemoveOptions{})) }()
	files, err := d.ContainerExport(t.Context(), created.ID)
	require.NoError(t, err)
	defer files.Close()
	archive, err := io.ReadAll(files)
	require.NoError(t, err)

	r := &Registry{Repository: listener.Addr().String() + "/team/app", t: t, engine: d, content: map[string]*served{}, own: map[string]*served{}}
	r.busybox = r.add(ocispec.MediaTypeImageLayer, archive)
	server := &http.Server{Handler: http.HandlerFunc(r.serve)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return r
}

// Add gives the tag to a new image that has so many bytes of its own, and returns its name. With no architectures it is made
// for this machine's.
func (r *Registry) Add(tag string, size int, architectures ...string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	require.NoError(r.t, files.WriteHeader(&tar.Header{Name: rand.Text(), Mode: 0o644, Size: int64(size)}))
	_, err := io.CopyN(files, rand.Reader, int64(size))
	require.NoError(r.t, err)
	require.NoError(r.t, files.Close())
	own := r.add(ocispec.MediaTypeImageLayer, archive.Bytes())

	if architectures == nil {
		architectures = []string{runtime.GOARCH}
	}
	var manifests []ocispec.Descriptor
	for _, arch := range architectures {
		platform := ocispec.Platform{OS: "linux", Architecture: arch}
		config := r.addJSON(ocispec.MediaTypeImageConfig, ocispec.Image{
			Platform: platform, Config: ocispec.ImageConfig{Env: []string{"PATH=/bin", "ARCH=" + arch}},
			RootFS: ocispec.RootFS{Type: "layers", DiffIDs: []digest.Digest{r.busybox.Digest, own.Digest}},
		})
		manifest := r.addManifest(ocispec.MediaTypeImageManifest, map[string]any{"config": config, "layers": []any{r.busybox, own}})
		manifest.Platform = &platform
		manifests = append(manifests, manifest)
	}
	index := r.addManifest(ocispec.MediaTypeImageIndex, map[string]any{"manifests": manifests})
	name := r.Repository + ":" + tag
	r.content[tag], r.own[name] = r.content[index.Digest.String()], r.content[own.Digest.String()]
	r.t.Cleanup(func() { _, _ = r.engine.ImageRemove(context.Background(), name, image.RemoveOptions{Force: true}) })
	return name
}

// Unlist serves an image of one architecture as docker push leaves it: with no list that names its platform.
func (r *Registry) Unlist(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	tag := name[len(r.Repository+":"):]
	var index ocispec.Index
	require.NoError(r.t, json.Unmarshal(r.content[tag].data, &index))
	r.content[tag] = r.content[index.Manifests[0].Digest.String()]
}

// Pulls counts the downloads of an image's own bytes.
func (r *Registry) Pulls(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.own[name].downloads
}

func (r *Registry) add(kind string, data []byte) ocispec.Descriptor {
	sum := digest.FromBytes(data)
	r.content[sum.String()] = &served{kind: kind, data: data}
	return ocispec.Descriptor{MediaType: kind, Digest: sum, Size: int64(len(data))}
}

func (r *Registry) addJSON(kind string, v any) ocispec.Descriptor {
	data, err := json.Marshal(v)
	require.NoError(r.t, err)
	return r.add(kind, data)
}

func (r *Registry) addManifest(kind string, fields map[string]any) ocispec.Descriptor {
	fields["schemaVersion"], fields["mediaType"] = 2, kind
	return r.addJSON(kind, fields)
}

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	if fail := r.Fail.Load(); req.URL.Path == "/v2/" || fail != nil && (*fail)(w, req) {
		return
	}
	r.mu.Lock()
	found := r.content[path.Base(req.URL.Path)]
	if found != nil && req.Method == http.MethodGet {
		found.downloads++
	}
	r.mu.Unlock()
	if found == nil {
		http.NotFound(w, req)
		return
	}
	w.Header().Set("Content-Type", found.kind)
	w.Header().Set("Docker-Content-Digest", digest.FromBytes(found.data).String())
	http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(found.data))
}
