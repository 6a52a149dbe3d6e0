package docker

import (
	"archive/tar"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
)

// binaryPath is where galley is in a Runtime and in a sandbox.
const binaryPath = "/opt/galley/galley"

// staticBinary returns the path of a galley that runs in any Linux image of an architecture: name, or else this one.
func staticBinary(name, arch string) (_ string, err error) {
	what := name
	if name == "" {
		what = "this galley"
		if name, err = os.Executable(); err != nil {
			return "", err
		}
	}
	if _, err := os.Stat(name); err != nil {
		return "", fmt.Errorf("the containers' galley: %w", err)
	}
	fault := "is not a Linux program"
	if f, err := elf.Open(name); err == nil {
		defer f.Close()
		machine, known := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch]
		switch {
		case slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
			fault = "is linked dynamically"
		case known && f.Machine != machine:
			fault = "is for another processor"
		default:
			return name, nil
		}
	}
	return "", fmt.Errorf("the containers need a static galley for linux/%s, and %s %s: build one with "+
		"`CGO_ENABLED=0 GOOS=linux GOARCH=%[1]s go build ./cmd/galley`, and name it in self_host.runtime.binary",
		arch, what, fault)
}

// install copies a program to binaryPath in a container.
func (e *engine) install(ctx context.Context, id, binary string) error {
	f, err := os.Open(binary)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return e.upload(ctx, id, func(archive *tar.Writer) error {
		name := strings.TrimPrefix(binaryPath, "/")
		err := errors.Join(
			archive.WriteHeader(&tar.Header{Name: path.Dir(name) + "/", Typeflag: tar.TypeDir, Mode: 0o755}),
			archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: info.Size()}))
		if err == nil {
			_, err = io.Copy(archive, f)
		}
		return err
	})
}

// upload unpacks at a container's root what write puts in an archive.
func (e *engine) upload(ctx context.Context, id string, write func(*tar.Writer) error) error {
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		archive := tar.NewWriter(w)
		w.CloseWithError(errors.Join(write(archive), archive.Close()))
	}()
	return e.daemon.CopyToContainer(ctx, id, "/", r, container.CopyToContainerOptions{})
}
