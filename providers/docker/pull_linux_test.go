package docker_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/testdata/fakeregistry"
)

// foreign is not the engine's architecture.
var foreign = map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]

func TestARegistrysTroubleIsWaitedOut(t *testing.T) {
	const limit = `{"errors": [{"code": "TOOMANYREQUESTS", "message": "You have reached your unauthenticated pull rate limit."}]}`
	for name, c := range map[string]struct {
		status   int
		of, body string
	}{
		"a limit on manifests": {http.StatusTooManyRequests, "/manifests/", limit},
		"a limit on blobs":     {http.StatusTooManyRequests, "/blobs/", limit},
		"an outage":            {http.StatusServiceUnavailable, "/", "<html>upstream trouble</html>"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := fakeregistry.Start(t)
			r.Fail.Store(new(func(w http.ResponseWriter, req *http.Request) bool {
				if !strings.Contains(req.URL.Path, c.of) {
					return false
				}
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
				return true
			}))
			spec := specOf(r.Add("v1", 0))
			spec.Progress = func(note string) {
				if strings.Contains(note, "trying again") {
					r.Fail.Store(nil)
				}
			}
			start(t, open(t), spec)
			assert.Nil(t, r.Fail.Load())
		})
	}
}

func TestPlatforms(t *testing.T) {
	both, other := []string{runtime.GOARCH, foreign}, []string{foreign}
	for name, c := range map[string]struct {
		served                           []string
		dockerfile, plan, variable, want string
	}{
		"the engine's own comes first":  {served: both, want: runtime.GOARCH},
		"the plan's":                    {served: both, plan: "linux/" + foreign, want: foreign},
		"Docker's variable":             {served: both, variable: "linux/" + foreign, want: foreign},
		"the plan's over the variable":  {served: both, plan: "linux/" + runtime.GOARCH, variable: "linux/" + foreign, want: runtime.GOARCH},
		"the only one of an image":      {served: other, want: foreign},
		"the only one of a base":        {served: other, dockerfile: "FROM %s\nRUN touch /built", want: foreign},
		"that of FROM":                  {served: both, dockerfile: "FROM --platform=linux/" + foreign + " %s\nCOPY Dockerfile /", want: foreign},
		"Docker's variable, in a build": {served: both, dockerfile: "FROM %s\nRUN touch /built", variable: "linux/" + foreign, want: foreign},
	} {
		t.Run(name, func(t *testing.T) {
			image := fakeregistry.Start(t).Add("v1", 0, c.served...)
			t.Setenv("DOCKER_DEFAULT_PLATFORM", c.variable)
			spec := specOf(image)
			if c.dockerfile != "" {
				spec = built(t, fmt.Sprintf(c.dockerfile, image))
			}
			spec.Plan.Platform = c.plan
			assert.Equal(t, c.want, sh(t, start(t, open(t), spec), "echo $ARCH"))
		})
	}
}

func TestOneNameServesTwoPlatformsInARun(t *testing.T) {
	image, provider := fakeregistry.Start(t).Add("v1", 0, runtime.GOARCH, foreign), open(t)
	var sandboxes []providers.Sandbox
	for _, platform := range []string{"linux/" + foreign, "linux/" + runtime.GOARCH, "linux/" + foreign} {
		spec := specOf(image)
		spec.Plan.Platform = platform
		sandboxes = append(sandboxes, start(t, provider, spec))
	}
	for i, want := range []string{foreign, runtime.GOARCH, foreign} {
		assert.Equal(t, want, sh(t, sandboxes[i], "echo $ARCH"))
	}
}

func TestAPlatformThatAnImageLacksIsFinal(t *testing.T) {
	r := fakeregistry.Start(t)
	listed, unlisted := r.Add("listed", 0), r.Add("unlisted", 0)
	r.Unlist(unlisted)
	for _, name := range []string{listed, unlisted} {
		spec := specOf(name)
		spec.Plan.Platform = "linux/" + foreign
		_, err := open(t).Start(t.Context(), spec)
		requireFault(t, err, plan.FaultImage, false, name)
		_, err = keeper(t).PullImage(t.Context(), providers.NeededImage{Name: name, Platform: spec.Plan.Platform}, func(string) {})
		requireFault(t, err, plan.FaultImage, false, name)
	}
}

func TestARefusalSaysHowToLogIn(t *testing.T) {
	r := fakeregistry.Start(t)
	name := r.Add("v1", 0)
	r.Fail.Store(new(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	}))
	_, err := open(t).Start(t.Context(), specOf(name))
	host, _, _ := strings.Cut(name, "/")
	requireFault(t, err, plan.FaultImage, false, "if it is private, run docker login "+host)
}
