package recipe_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/recipe"
)

// writePackage makes a folder of files, given as pairs of name and text.
func writePackage(t testing.TB, files ...string) string {
	dir := filepath.Join(t.TempDir(), "pkg")
	for i := 0; i < len(files); i += 2 {
		name := filepath.Join(dir, files[i])
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(files[i+1]), 0o644))
	}
	return dir
}

// oneRecipe makes a package with one recipe, whose apply function has this body from line 2.
func oneRecipe(t testing.TB, id, body string) string {
	return writePackage(t, "__init__.star",
		"def _apply(plan, req, task):\n    "+body+"\nRECIPE_CLASSES = [recipe(id = '"+id+"', apply = _apply)]\n")
}

func load(t testing.TB, opts recipe.Options) *recipe.Registry {
	r, err := recipe.Load(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}

func verified(env plan.Params) plan.Request {
	return plan.Request{Benchmark: plan.Choice{ID: "swebench_verified"}, Environment: plan.Choice{ID: "docker", Params: env}}
}

func apply(t testing.TB, r *recipe.Registry, req plan.Request, task plan.Task) (plan.Draft, []recipe.Step, error) {
	d, err := plan.NewDraft(req, task)
	require.NoError(t, err)
	return r.Apply(t.Context(), req, task, d)
}

func TestEachRecipeSeesThePlanLeftByTheOneBefore(t *testing.T) {
	first := oneRecipe(t, "first", `return plan.set(image = "a.example/" + plan.image)`)
	second := oneRecipe(t, "second", `return plan.set(image = "b.example/" + plan.image, env = {"SAW": ",".join(plan.recipes)})`)
	r := load(t, recipe.Options{Dirs: []string{first, second, first + "/."}})

	d, _, err := apply(t, r, verified(nil), plan.Task{ID: "Acme__Web-12"})
	require.NoError(t, err)
	assert.Equal(t, "b.example/a.example/swebench/sweb.eval.x86_64.acme_1776_web-12:latest", d.Plan().Image)
	assert.Equal(t, "linux/amd64", d.Plan().Platform)
	assert.Equal(t, "swebench_verified_docker_prebaked,first", d.Plan().Env["SAW"])
	assert.Equal(t, []string{"swebench_verified_docker_prebaked", "first", "second"}, d.Plan().Recipes)
	assert.Len(t, r.Packages(), 3)
}
