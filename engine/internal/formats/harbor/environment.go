package harbor

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/galley/galley/engine/internal/formats/harbor/internal/compose"
	"github.com/galley/galley/engine/internal/formats/internal/taskfile"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
)

// environment is an [environment] table.
type environment struct {
	// compose is nil if there is no such file beside it.
	compose *compose.File
	// draft holds all that is part of a plan. It is large, so it is dropped once the task's facts are made of it.
	draft      *plan.Draft
	health     *healthcheck
	skillsDir  string
	mcpServers []task.MCPServer
}

func (t *definition) readEnvironment(table *taskfile.Table, draft plan.Draft) environment {
	table.Set(&draft, "docker_image", "image")
	table.Set(&draft, "build_timeout_sec", "timeouts", "setup_s")
	table.Set(&draft, "workdir", "workdir")
	table.Set(&draft, "cpus", "resources", "cpu")
	table.Set(&draft, "gpus", "resources", "gpu")
	table.Set(&draft, "gpu_types", "resources", "gpu_types")
	readSize(table, &draft, "memory")
	readSize(table, &draft, "storage")
	setEnv(table, &draft)
	if !table.Bool("allow_internet", true) {
		draft, _ = draft.SetField(plan.Origin{By: plan.ByTask}, plan.Path{"network", "mode"}, plan.NoNetwork)
	}
	readNetwork(table, &draft)

	switch system := strings.ToLower(table.String("os")); system {
	case "", "linux":
	case "windows":
		t.refuse(table, "os", "Windows")
	default:
		table.Failf("os", "%w", plan.Unknown("value", system, []string{"linux", "windows"}))
	}
	t.refuse(table, "tpu", "a TPU")

	e := environment{draft: &draft, skillsDir: table.String("skills_dir"), mcpServers: readMCPServers(table)}
	e.health = readHealthcheck(table)
	return e
}

func readHealthcheck(table *taskfile.Table) *healthcheck {
	health := table.Table("healthcheck")
	if table.Get("healthcheck") == nil {
		return nil
	}
	return &healthcheck{
		check:         check{command: health.Required("command"), timeout: seconds(health, "timeout_sec", 30)},
		interval:      seconds(health, "interval_sec", 5),
		startPeriod:   seconds(health, "start_period_sec", 0),
		startInterval: seconds(health, "start_interval_sec", 5),
		retries:       int(health.Number("retries", 3)),
	}
}

func seconds(table *taskfile.Table, key string, otherwise float64) plan.Seconds {
	return plan.Seconds(table.Number(key, otherwise))
}

// readSize reads memory_mb or storage_mb, and its older spelling, a string with a unit.
func readSize(table *taskfile.Table, draft *plan.Draft, older string) {
	key := older + "_mb"
	size := func() any {
		p := draft.Plan()
		return p.Get(plan.Path{"resources", key})
	}
	if number, err := strconv.ParseInt(fmt.Sprint(table.Get(older)), 10, 64); err == nil {
		table.Failf(older, `%d has no unit: write %s = %[1]d for MiB, or a string such as "2G"`, number, key)
		return
	}
	table.Set(draft, older, "resources", key)
	before := size()
	table.Set(draft, key, "resources", key)
	if before != int64(0) && before != size() {
		table.Failf(older, "is %d MiB, but %s is %d: keep one of the two", before, key, size())
	}
}

// maxVariables keeps a plan small.
const maxVariables = 500

func setEnv(table *taskfile.Table, draft *plan.Draft) {
	env := table.Table("env")
	if len(env.Keys()) > maxVariables {
		table.Failf("env", "holds more than the limit of %d variables", maxVariables)
		return
	}
	for _, name := range env.Keys() {
		env.Set(draft, name, "env", name)
	}
}

func readEnv(table *taskfile.Table) map[string]string {
	var draft plan.Draft
	setEnv(table, &draft)
	return draft.Plan().Env
}
