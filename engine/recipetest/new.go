package recipetest

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

//go:embed all:template
var template embed.FS

// New writes a working package with passing tests into dir, and returns the files' paths. It overwrites nothing.
//
// The recipe's id starts with the folder's name, so that two new packages can be loaded together.
func New(dir string) ([]string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil || dir == "" {
		return nil, errors.Join(errors.New("name the folder to write the package in"), err)
	}
	prefix := strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(filepath.Base(absolute)), "_"), "_")
	id := strings.TrimPrefix(fmt.Sprintf("%.60s_memory_floor", prefix), "_")

	names := []string{"__init__.star", "memory_floor.star", "memory_floor_test.star", "tests/memory_floor.yaml"}
	var files []string
	for _, name := range names {
		file := filepath.Join(dir, name)
		if _, err := os.Lstat(file); err == nil {
			return nil, fmt.Errorf("%s exists already: name a new folder", file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		files = append(files, file)
	}
	if err := os.MkdirAll(filepath.Join(dir, "tests"), 0o755); err != nil {
		return nil, err
	}
	for i, name := range names {
		text, err := template.ReadFile("template/" + name)
		if err == nil {
			err = os.WriteFile(files[i], []byte(strings.ReplaceAll(string(text), "RECIPE_ID", id)), 0o644)
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
