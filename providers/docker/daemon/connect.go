// Package daemon reaches a Docker engine as the docker command would, without running that command: the same
// settings find the engine, and the same stored credentials pull its images.
//
// It is what the provider docker shares with envstate's Docker back end. To run tasks, use that provider.
package daemon

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/docker/client"
)

// Daemon is a connection to an engine: Docker's own client, with pulls and builds that use the stored credentials.
type Daemon struct {
	*client.Client
	config *configfile.ConfigFile
}

// Connect finds the engine by DOCKER_HOST, else by DOCKER_CONTEXT or the current context, and agrees an API version.
func Connect(ctx context.Context) (*Daemon, error) {
	home, _ := os.UserHomeDir() // without one there are no stored settings
	dir := cmp.Or(os.Getenv(config.EnvOverrideConfigDir), filepath.Join(home, ".docker"))
	settings, err := config.Load(dir)
	if err != nil {
		return nil, fmt.Errorf("reading Docker's settings: %w", err)
	}
	options, err := endpointOptions(dir, settings)
	if err != nil {
		return nil, err
	}
	c, err := client.NewClientWithOpts(options...)
	if err != nil {
		return nil, fmt.Errorf("finding the Docker engine: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	ping, err := c.Ping(ctx)
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("no Docker engine answers: %w", err)
	}
	c.NegotiateAPIVersionPing(ping)
	return &Daemon{c, settings}, nil
}

func endpointOptions(dir string, settings *configfile.ConfigFile) ([]client.Opt, error) {
	host := os.Getenv(client.EnvOverrideHost)
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), settings.CurrentContext, "default")
	if host != "" || name == "default" {
		options, err := (&docker.Endpoint{EndpointMeta: docker.EndpointMeta{Host: cmp.Or(host, client.DefaultDockerHost)}}).ClientOpts()
		return append([]client.Opt{client.WithTLSClientConfigFromEnv()}, options...), err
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
