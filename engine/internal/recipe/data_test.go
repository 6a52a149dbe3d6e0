package recipe_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/recipe"
	"github.com/galley/galley/engine/plan"
)

var dataFormats = []string{"json", "yaml", "toml", "csv"}

// withDigests makes a package that pins so many images, and returns the last task and the image that it should get.
func withDigests(t testing.TB, format string, count int) (dir string, task plan.Task, want string) {
	form := map[string][3]string{
		"json": {"{\n", "  %q: %q,\n", "  \"end\": \"\"\n}\n"}, "yaml": {"", "%s: %s\n"}, "toml": {"", "%q = %q\n"}, "csv": {"image,digest\n", "%s,%s\n"},
	}[format]
	var text strings.Builder
	text.WriteString(form[0])
	for i := range count {
		image := fmt.Sprintf("swebench/sweb.eval.x86_64.scikit-learn_1776_scikit-learn-%06d:latest", i)
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(image)))
		fmt.Fprintf(&text, form[1], image, digest)
		task.ID, want = fmt.Sprintf("scikit-learn__scikit-learn-%06d", i), image+"@"+digest
	}
	table := "data"
	if format == "csv" {
		table = `{row["image"]: row["digest"] for row in data}`
	}
	return writePackage(t, "digests."+format, text.String()+form[2], "__init__.star", `load("digests.`+format+`", data = "value")
DIGESTS = `+table+`
RECIPE_CLASSES = [recipe(id = "pin", apply = lambda plan, req, task: plan.set(image = plan.image + "@" + DIGESTS[plan.image]))]
`), task, want
}

func TestAHundredThousandDigestsFitTheDefaultStepsAndMemory(t *testing.T) {
	for _, format := range dataFormats {
		t.Run(format, func(t *testing.T) {
			dir, task, want := withDigests(t, format, 100_000)
			r := load(t, recipe.Options{Dirs: []string{dir}, Limits: recipe.Limits{Timeout: 5 * time.Minute}}) // time is the benchmark's
			draft, _, err := apply(t, r, verified(nil), task)
			require.NoError(t, err)
			require.Equal(t, want, draft.Get(plan.Path{"image"}))
		})
	}
}

// BenchmarkDigests loads within all the default limits, and then plans. Linux counts the memory of the parent at the
// fork into a child's peak, so the worker's own is read from /proc.
func BenchmarkDigests(b *testing.B) {
	for _, format := range dataFormats {
		dir, task, _ := withDigests(b, format, 100_000)
		b.Run("load/"+format, func(b *testing.B) {
			before, peak := workerTime(b), 0
			for b.Loop() {
				r, err := recipe.Load(b.Context(), recipe.Options{Dirs: []string{dir}})
				require.NoError(b, err)
				peak = max(peak, workerPeakKB())
				require.NoError(b, r.Close())
			}
			b.ReportMetric((workerTime(b)-before).Seconds()/float64(b.N), "worker-cpu-s/op")
			b.ReportMetric(float64(peak>>10), "worker-peak-MiB")
		})
		b.Run("plan/"+format, func(b *testing.B) {
			r := load(b, recipe.Options{Dirs: []string{dir}})
			for b.Loop() {
				_, _, err := apply(b, r, verified(nil), task)
				require.NoError(b, err)
			}
			b.ReportMetric(float64(workerPeakKB()>>10), "worker-peak-MiB")
		})
	}
}

// workerTime is that of the workers that have ended.
func workerTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// workerPeakKB is 0 where there is no /proc.
func workerPeakKB() (peak int) {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			status, _ := os.ReadFile("/proc/" + child + "/status")
			_, figure, _ := strings.Cut(string(status), "VmHWM:")
			_, _ = fmt.Sscan(figure, &peak)
		}
	}
	return peak
}
