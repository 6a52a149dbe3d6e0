package report_test

import (
	"context"
	"encoding/json"
	"html"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/cmd/galley/internal/report"
	"github.com/galley/galley/testdata/testenv"
)

func TestThePageWorksInChromium(t *testing.T) {
	chromium := testenv.Need(t, "GALLEY_TEST_CHROMIUM", "a Chromium")
	reader, err := os.ReadFile("testdata/reader.html")
	require.NoError(t, err)
	dir := testenv.Write(t, map[string]string{"reader.html": string(reader), "report.html": render(t, awkwardSummary(t), report.HTML)})

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + dir + "/profile",
		"--allow-file-access-from-files", "--virtual-time-budget=10000", "--dump-dom", "file://" + dir + "/reader.html",
	}
	if os.Geteuid() == 0 { // Chromium will not start as root otherwise
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, args...).Output()
	require.NoError(t, err)
	body := regexp.MustCompile(`(?s)<body>(\{.*\})</body>`).FindSubmatch(dom)
	require.NotNil(t, body, string(dom))
	var seen map[string]string
	require.NoError(t, json.Unmarshal([]byte(html.UnescapeString(string(body[1]))), &seen))

	assert.Contains(t, seen["opened"], "1 passed, 1 failed, 1 error, 1 pending of 4")
	assert.Contains(t, seen["opened"], "Attempts 4 of 4")
	assert.NotContains(t, seen["opened"], "resources.memory_mb")
	assert.Contains(t, seen["searched"], "Attempts 1 of 4")
	assert.Regexp(t, `solves\s+1\s+passed`, seen["opened"])
	assert.NotRegexp(t, `solves\s+1\s+passed`, seen["searched"])
	assert.Regexp(t, `resources.memory_mb\s+512\s+user\s+resources.memory_mb\s+4096\s+recipe memory_floor \(.*\.star:\d+\), overruled`, seen["expanded"])
	for _, shown := range []string{"said =1+1", "+=1+1", "<script>document.title='ran'</script>", "no such module"} {
		assert.Contains(t, seen["followed"], shown, "a block of the timeline leads to its attempt, whatever the filter")
	}
	assert.Contains(t, seen["pending"], "Attempts 1 of 4")
	assert.Equal(t, "v1 · galley", seen["title"])
	assert.Empty(t, seen["foreign"])
}
