package buildctx

import (
	"cmp"

	"github.com/galley/galley/providers/dockerfile"
)

// Bases returns the images that a builder fetches, each for its platform. The frontend of "# syntax=" comes last.
func (s Source) Bases() ([]dockerfile.Base, error) {
	s.Builder = cmp.Or(s.Builder, "linux/amd64")
	b, err := s.Read()
	if err != nil {
		return nil, err
	}
	file, err := b.Parse()
	for i, base := range file.Bases {
		file.Bases[i].Platform = cmp.Or(base.Platform, s.Platform)
	}
	if frontend := b.settings().Frontend(b.Text); frontend != "" {
		file.Bases = append(file.Bases, dockerfile.Base{Name: frontend})
	}
	return file.Bases, err
}
