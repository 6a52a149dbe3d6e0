package recipe_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/recipe"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/testdata/testenv"
)

// BenchmarkPackageGrowth loads a package with a recipe in each of its files or libraries, and plans 100 tasks with them all.
func BenchmarkPackageGrowth(b *testing.B) {
	tasks := make([]plan.Task, 100)
	for i := range tasks {
		tasks[i].ID = fmt.Sprint("acme__web-", i)
	}
	for kind, usual := range map[string]int{"files": 10, "libraries": 6} { // there is a limit of 64 libraries
		testenv.Growth(b, kind, usual, "recipe", func(b *testing.B, count int) (int, func()) {
			var files, loads, names []string
			manifest := "libraries:\n"
			for i := range count {
				name := fmt.Sprint("r", i)
				files = append(files, name+"/r.star", fmt.Sprintf(
					`%s = recipe(id = "%[1]s", apply = lambda plan, req, task: plan.set(env = {"%[1]s": task.id}))`, name))
				from := map[string]string{"files": "//" + name + "/", "libraries": "@" + name + "//"}[kind]
				loads, names = append(loads, fmt.Sprintf("load(%q, %q)\n", from+"r.star", name)), append(names, name)
				manifest += fmt.Sprintf("  %s: ./%[1]s\n", name)
			}
			if kind == "libraries" {
				files = append(files, "package.yaml", manifest)
			}
			dir := writePackage(b, append(files, "__init__.star", strings.Join(loads, "")+"RECIPE_CLASSES = ["+strings.Join(names, ", ")+"]")...)
			return count, func() {
				jobs := loadAndApply(b, dir, tasks...)
				require.Len(b, jobs[0].Draft.Plan().Env, count)
			}
		})
	}
	for _, format := range dataFormats {
		testenv.Growth(b, format+"/entries", 10_000, "entry", func(b *testing.B, count int) (int, func()) {
			dir, task, want := withDigests(b, format, count)
			return count, func() { require.Equal(b, want, loadAndApply(b, dir, task)[0].Draft.Plan().Image) }
		})
	}
}

// loadAndApply ends the worker, so that its time is counted.
func loadAndApply(b *testing.B, dir string, tasks ...plan.Task) []*recipe.Job {
	r, err := recipe.Load(b.Context(), recipe.Options{Dirs: []string{dir}})
	require.NoError(b, err)
	jobs := jobsOf(verified(nil), tasks...)
	require.NoError(b, r.Apply(b.Context(), verified(nil), jobs))
	require.NoError(b, r.Close())
	return jobs
}
