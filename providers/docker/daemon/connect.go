// Package daemon reaches a Docker engine as the docker command would, without running that command: the same
// settings find the engine, and the same stored credentials pull its images.
//
// It is not for users: it is exported only because the provider docker shares it with envstate's Docker back end.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	clicontext "github.com/docker/cli/cli/context"
	"github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/cli/opts"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"github.com/galley/galley/providers/internal/once"
)

// Daemon is a connection to an engine: Docker's own client, with pulls and builds that use the stored credentials.
type Daemon struct {
	*client.Client
	// Platform is the engine's own, such as linux/arm64.
	Platform string
	// Podman is true if the engine is Podman, which has Docker's API but no BuildKit.
	Podman bool

	config *configfile.ConfigFile
	pulls  once.Images[image.InspectResponse] // by reference and platform
	// record is empty unless [Daemon.KeepRecord] has been called.
	record record
	holds  holds
	making making
}

// Close ends the connection, and its holds.
func (d *Daemon) Close() error {
	d.holds.close()
	return d.Client.Close()
}

// Connect finds the engine by DOCKER_HOST, else by DOCKER_CONTEXT or the current context, and agrees an API version.
func Connect(ctx context.Context) (*Daemon, error) {
	home, _ := os.UserHomeDir() // without one there are no stored settings
	dir := cmp.Or(os.Getenv(config.EnvOverrideConfigDir), filepath.Join(home, ".docker"))
	settings, err := readSettings(filepath.Join(dir, config.ConfigFileName))
	if err != nil {
		return nil, fmt.Errorf("reading Docker's settings: %w", err)
	}
	options, err := endpointOptions(dir, settings)
	if err != nil {
		return nil, err
	}
	c, err := client.NewClientWithOpts(append(options, client.WithHTTPHeaders(settings.HTTPHeaders))...)
	if err != nil {
		return nil, fmt.Errorf("finding the Docker engine: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	version, err := c.ServerVersion(ctx)
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("no Docker engine answers: %w", err)
	}
	podman := slices.ContainsFunc(version.Components, func(c types.ComponentVersion) bool { return c.Name == "Podman Engine" })
	return &Daemon{Client: c, Platform: version.Os + "/" + version.Arch, Podman: podman, config: settings}, nil
}

func endpointOptions(dir string, settings *configfile.ConfigFile) ([]client.Opt, error) {
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), settings.CurrentContext, "default")
	if os.Getenv(client.EnvOverrideHost) != "" || name == "default" {
		endpoint, err := variablesEndpoint(dir)
		if err != nil {
			return nil, err
		}
		return endpoint.ClientOpts()
	}
	contexts := store.New(filepath.Join(dir, "contexts"), store.NewConfig(
		func() any { return &map[string]any{} },
		store.EndpointTypeGetter(docker.DockerEndpoint, func() any { return &docker.EndpointMeta{} }),
	))
	endpoint, err := contextEndpoint(contexts, name)
	if err != nil {
		return nil, fmt.Errorf("reading the Docker context %q: %w", name, err)
	}
	return endpoint.ClientOpts()
}

func contextEndpoint(contexts store.Reader, name string) (docker.Endpoint, error) {
	stored, err := contexts.GetMetadata(name)
	if err != nil {
		return docker.Endpoint{}, err
	}
	meta, err := docker.EndpointFromContext(stored)
	if err != nil {
		return docker.Endpoint{}, err
	}
	return docker.WithTLSData(contexts, name, meta)
}

// variablesEndpoint reads the variables as the docker command does. Its client library differs: for that,
// DOCKER_CERT_PATH alone turns TLS on, and DOCKER_TLS_VERIFY alone does not.
func variablesEndpoint(dir string) (endpoint docker.Endpoint, err error) {
	verify := os.Getenv(client.EnvTLSVerify) != ""
	secure := verify || os.Getenv("DOCKER_TLS") != ""
	if endpoint.Host, err = opts.ParseHost(secure, os.Getenv(client.EnvOverrideHost)); err != nil {
		return endpoint, fmt.Errorf("%s: %w", client.EnvOverrideHost, err)
	}
	if !secure || !strings.HasPrefix(endpoint.Host, "tcp://") {
		return endpoint, nil
	}
	endpoint.SkipTLSVerify, endpoint.TLSData = !verify, &clicontext.TLSData{}
	dir = cmp.Or(os.Getenv(client.EnvOverrideCertPath), dir)
	for name, into := range map[string]*[]byte{"ca.pem": &endpoint.TLSData.CA, "cert.pem": &endpoint.TLSData.Cert, "key.pem": &endpoint.TLSData.Key} {
		*into, err = os.ReadFile(filepath.Join(dir, name))
		if needed := verify && name == "ca.pem"; err != nil && (needed || !errors.Is(err, fs.ErrNotExist)) {
			return endpoint, fmt.Errorf("reading the Docker engine's certificates: %w", err)
		}
	}
	return endpoint, nil
}
