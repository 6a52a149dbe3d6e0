package harbor

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/galley/galley/engine/internal/formats/harbor/internal/compose"
	"github.com/galley/galley/engine/internal/formats/internal/taskfile"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/dockerfile"
)

// readCompose returns nil if dir has no Compose file.
func (t *definition) readCompose(dir string, declared plan.Plan) (*compose.File, error) {
	if !t.folder.Has(path.Join(dir, compose.Name)) {
		t.warnOfOtherNames(dir)
		return nil, nil
	}
	file, err := compose.Read(compose.Source{Folder: t.folder, Dir: dir, Declared: declared, HostVariable: t.hostVariable})
	t.composeWarnings, t.composeInputs = slices.Concat(t.composeWarnings, file.Warnings), slices.Concat(t.composeInputs, file.Inputs)
	return &file, err
}

// warnOfOtherNames is for the names that Compose takes and Harbor does not. A file that the Dockerfile names is meant as data.
func (t *definition) warnOfOtherNames(dir string) {
	for _, name := range []string{"docker-compose.yml", "compose.yaml", "compose.yml"} {
		file := path.Join(dir, name)
		if t.folder.Has(file) && !bytes.Contains(readStart(t.folder.FS, path.Join(dir, "Dockerfile"), taskfile.MaxSize), []byte(name)) {
			t.composeWarnings = append(slices.Clip(t.composeWarnings),
				t.folder.Name(file)+": as in Harbor, this is not read as a Compose file: to start its services, name it "+compose.Name)
		}
	}
}

// layCompose lays the environment's Compose file over its [environment], whose variables alone beat the file's.
func (t *definition) layCompose() (err error) {
	e := &t.environment
	declared := e.draft.Plan()
	if e.compose, err = t.readCompose("environment", declared); e.compose == nil || err != nil {
		return err
	}
	p := e.compose.Plan
	t.facts.Platform, t.facts.Build, t.facts.Mounts, t.facts.Services, t.facts.Main = p.Platform, p.Build, p.Mounts, p.Services, p.Main
	over := plan.Plan{
		Source: p.Source, Workdir: cmp.Or(declared.Workdir, p.Workdir), User: p.User, Resources: p.Resources, Network: p.Network,
		Env: merged(p.Env, declared.Env),
	}
	for _, leaf := range over.Leaves() {
		if *e.draft, err = e.draft.SetField(plan.Origin{By: plan.ByTask}, leaf.Field, leaf.Value); err != nil {
			return fmt.Errorf("%s: %w", t.folder.Name("environment/"+compose.Name), err)
		}
	}
	return nil
}

// readVerifiersCompose reads the file in dir, for a verifier that has a sandbox of its own.
func (t *definition) readVerifiersCompose(dir string) error {
	f := &t.facts
	declared := t.verifierEnvironment.draft.Plan()
	declared.Image = f.Environment.VerifierImage
	file, err := t.readCompose(dir, declared)
	if file == nil || err != nil {
		return err
	}
	p, place := file.Plan, t.folder.Name(path.Join(dir, compose.Name))
	if b := p.Build; b.Context+b.Target+p.Platform != "" || len(b.Args)+len(p.Mounts) > 0 {
		t.lacks(place, "a verifier whose main has a host path, a platform, or a build's context, target or args")
	}
	if p.Source != (plan.Source{}) {
		f.Environment.VerifierImage, f.Environment.VerifierDockerfile = p.Image, p.Dockerfile
	} else if !t.testsInImage() {
		return fmt.Errorf("%s: main has no image or build, and there is no Dockerfile beside the file", place)
	}
	v := &f.Verifier
	v.Services, v.Main, v.User = p.Services, p.Main, cmp.Or(v.User, p.User)
	if p.Network.Mode != "" {
		v.Network = p.Network
	}
	r := &v.Resources
	r.CPU, r.MemoryMB, r.GPU = cmp.Or(p.Resources.CPU, r.CPU), cmp.Or(p.Resources.MemoryMB, r.MemoryMB), cmp.Or(p.Resources.GPU, r.GPU)
	t.verifierDir, t.verifierEnv = cmp.Or(t.verifierDir, p.Workdir), merged(p.Env, t.verifierEnv)
	return nil
}

// noteComposeBuilds tells recipes of the Dockerfiles that the Compose files name, wherever they are.
func (t *definition) noteComposeBuilds() {
	f := &t.facts
	if file := t.environment.compose; file != nil && t.testsInImage() && f.Verifier.User == file.Plan.User && f.User != "" {
		f.Verifier.User = providers.Root // the file's user is one of the agent's image
	}
	files := []string{f.Environment.Dockerfile, f.Environment.VerifierDockerfile}
	for _, services := range []map[string]plan.Service{f.Services, f.Verifier.Services} {
		for _, service := range services {
			files = append(files, service.Dockerfile)
		}
	}
	for _, file := range files {
		if _, known := f.Environment.Dockerfiles[file]; known || file == "" {
			continue
		}
		if text, err := t.folder.Bytes(file); err == nil { // preflight refuses one that is missing
			f.Environment.Dockerfiles = merged(f.Environment.Dockerfiles, map[string]string{file: string(dockerfile.Clean(text))})
		}
	}
}
