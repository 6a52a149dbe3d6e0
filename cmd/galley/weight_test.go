package main

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each of these is one careless import away, in galley or in a library's next version.
func TestTheCommandLeavesOutHeavyPackages(t *testing.T) {
	t.Parallel()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-tags=grpcnotrace", "github.com/galley/galley/cmd/galley")
	var stderr bytes.Buffer
	list.Stderr = &stderr
	out, err := list.Output()
	require.NoError(t, err, stderr.String())
	compiled := map[string]bool{}
	for name := range strings.FieldsSeq(string(out)) {
		compiled[name] = true
	}
	require.True(t, compiled["k8s.io/client-go/rest"], "the list has the drivers' libraries")

	for name, why := range map[string]string{
		"html/template":                       "a template that runs makes the linker keep every exported method",
		"k8s.io/client-go/kubernetes/scheme":  "it has every API group, and the driver uses three",
		"github.com/moby/buildkit/client":     "a build needs only the control API and a session",
		"github.com/docker/cli/cli/command":   "only the readers of Docker's config and contexts are needed",
		"github.com/go-git/go-git/v5":         "only its reader of .gitignore is needed",
		"github.com/aws/aws-sdk-go-v2/config": "only the request signer is needed",
		"github.com/stretchr/testify/assert":  "it is for tests",
	} {
		assert.False(t, compiled[name], "galley imports %s, but %s", name, why)
	}
}
