package harbor

import (
	"cmp"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/galley/galley/engine/internal/formats/internal/taskfile"
	"github.com/galley/galley/engine/internal/task"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
)

// readSettings fills the task from its task.toml or task.md, and from which build files it has.
func (t *definition) readSettings() (warnings []string, err error) {
	var top *taskfile.Table
	if t.layout.settings == tomlFile {
		top, err = t.folder.TOML(tomlFile)
	} else {
		top, t.body, err = t.folder.Markdown(markdownFile)
	}
	if err != nil {
		return nil, err
	}
	top.Ignore("schema_version", "version", "source")
	about := top.Table("task")
	about.Ignore("version", "description", "authors", "keywords")
	t.name = about.String("name")
	t.facts.Metadata = top.Table("metadata").Values()
	t.artifacts = readArtifacts(top)
	solution := top.Table(top.Either("solution", "oracle"))
	solution.Ignore("timeout_sec")
	t.solutionEnv = readEnv(solution)

	var draft plan.Draft
	if t.layout.settings == markdownFile {
		top.Ignore("name", "benchflow", "reward")
		top.Set(&draft, "image", "image")
		t.refuse(top, "steps", "several steps in a "+markdownFile)
		t.refuse(top, "scenes", "several scenes")
		t.refuse(top, "user", "a simulated user")
	}
	t.environment = t.readEnvironment(top.Table(top.Either("environment", "sandbox")), draft)
	if top.Err() == nil {
		if err := t.layCompose(); err != nil {
			return nil, err
		}
	}
	agent, verifier := top.Table("agent"), top.Table("verifier")
	t.readVerifier(verifier)
	base := *t
	if t.readPhases([]*taskfile.Table{agent}, []*taskfile.Table{verifier}); top.Err() == nil { // or else each step would repeat the faults
		t.readSteps(top, base, agent, verifier)
	}
	if err := top.Err(); err != nil {
		return nil, err
	}
	err = cmp.Or(t.readPreArtifacts(), t.readBuildFiles())
	warnings = append(top.Warnings(), t.composeWarnings...)
	for _, step := range t.steps {
		err = cmp.Or(err, step.readPreArtifacts(), step.readBuildFiles())
		t.composeInputs = slices.Concat(t.composeInputs, step.composeInputs)
		for _, warning := range step.stepWarnings() {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
		step.dropDrafts()
	}
	t.dropDrafts()
	return warnings, err
}

func (t *definition) dropDrafts() {
	t.environment.draft, t.verifierEnvironment.draft, t.ownEnvironment = nil, nil, nil
}

// preArtifacts is the older form of a collect hook in Pier, the fork of Harbor that DeepSWE is written for.
const preArtifacts = "pre_artifacts.sh"

func (t *definition) readPreArtifacts() error {
	if !t.folder.Has(preArtifacts) {
		return nil
	}
	script, err := t.folder.Bytes(preArtifacts)
	t.hooks = slices.Concat([]hook{{check: check{command: string(unixScript(script)), timeout: 300}}}, t.hooks)
	return err
}

// refuse notes a feature that galley lacks, if the key holds anything.
func (t *definition) refuse(table *taskfile.Table, key, feature string) {
	if list, isList := table.Get(key).([]any); table.Get(key) != nil && (!isList || len(list) > 0) {
		t.lacks(table.Place(key), feature)
	}
}

// readVerifier reads what a [verifier] table has beside the settings of its phase. A step's is laid over its task's.
func (t *definition) readVerifier(table *taskfile.Table) {
	mode := table.OneOf("environment_mode", "shared", "separate")
	if mode != "" {
		t.separate = mode == "separate"
	}
	if key := table.Either("environment", "sandbox"); table.Get(key) != nil {
		if mode == "shared" {
			table.Failf("environment_mode", `"shared" leaves no use for [verifier.environment]: remove one`)
		}
		t.separate, t.ownEnvironment = true, new(t.readEnvironment(table.Table(key), plan.Draft{}))
	}
	t.verifierEnv = merged(t.verifierEnv, readEnv(table))
	for _, entry := range table.Tables("collect", "") {
		var draft plan.Draft
		entry.Set(&draft, "user", "user")
		t.hooks = append(slices.Clip(t.hooks), hook{
			check:   check{command: entry.Required("command"), user: draft.Plan().User, timeout: seconds(entry, "timeout_sec", 60)},
			service: readService(entry),
		})
	}
	if readService(table) != "" {
		t.refuse(table, "service", "tests that run in a Docker Compose service")
	}
}

// readPhases makes the task's facts of its environment, and of its [agent] and [verifier], over which go those of a step.
func (t *definition) readPhases(agentTables, verifierTables []*taskfile.Table) {
	t.verifierEnvironment = t.environment
	if t.separate && t.ownEnvironment != nil {
		t.verifierEnvironment = *t.ownEnvironment
		own := t.verifierEnvironment.draft.Plan()
		t.facts.Environment.VerifierImage, t.facts.Verifier.Resources = own.Image, own.Resources
		t.verifierDir, t.verifierEnv = own.Workdir, merged(own.Env, t.verifierEnv)
		// This table replaces [environment], so with no GPU of its own the verifier has none.
		saysNone := slices.ContainsFunc(t.verifierEnvironment.draft.Writes(), func(w plan.Write) bool { return w.Field.String() == "resources.gpu" })
		if own.Resources.GPU == 0 && (saysNone || t.environment.draft.Plan().Resources.GPU > 0) {
			t.facts.Verifier.Zeros = []string{"resources.gpu"}
		}
	}
	agent := readPhase(agentTables, *t.environment.draft, "agent_s")
	verifier := readPhase(verifierTables, *t.verifierEnvironment.draft, "verifier_s")

	f := &t.facts
	f.Environment.DockerImage, f.Environment.Resources = agent.Image, agent.Resources
	f.Workdir, f.User, f.Network, f.Env, f.Timeouts = agent.Workdir, agent.User, agent.Network, agent.Env, agent.Timeouts
	f.Timeouts.Verifier, f.Verifier.User = verifier.Timeouts.Verifier, verifier.User
	if agent.User != "" {
		// An unset user would follow the agent's. Harbor takes the image's, which a plan has no name for.
		f.Verifier.User = cmp.Or(verifier.User, providers.Root)
	}
	if a, v := withMode(agent.Network), withMode(verifier.Network); !reflect.DeepEqual(a, v) {
		f.Verifier.Network = v
	}
	if baseline := withMode(t.environment.draft.Plan().Network); !plan.SameNetwork(baseline, agent.Network) {
		f.SetupNetwork = baseline
	}
}

func withMode(n plan.Network) plan.Network {
	n.Mode = cmp.Or(n.Mode, plan.Public)
	return n
}

// readPhase returns the environment's plan with a phase's own settings laid over it.
func readPhase(tables []*taskfile.Table, draft plan.Draft, timeout string) plan.Plan {
	network := tables[0]
	for _, table := range tables {
		table.Set(&draft, "timeout_sec", "timeouts", timeout)
		table.Set(&draft, "user", "user")
		if hasNetwork(table) { // a step's network takes no hosts from its task's
			network = table
		}
	}
	readNetwork(network, &draft)
	return draft.Plan()
}

func hasNetwork(table *taskfile.Table) bool {
	return table.Get("network_mode") != nil || table.Get("allowed_hosts") != nil
}

func readNetwork(table *taskfile.Table, draft *plan.Draft) {
	if !hasNetwork(table) {
		return // a fault in what it inherits has been reported where it was written
	}
	table.Set(draft, "network_mode", "network", "mode")
	table.Set(draft, "allowed_hosts", "network", "allowed_hosts")
	if network := draft.Plan().Network; len(network.AllowedHosts) > 0 && network.Mode != plan.Allowlist {
		table.Failf("allowed_hosts", `needs network_mode = "allowlist"`)
	}
}

func readArtifacts(top *taskfile.Table) []artifact {
	var artifacts []artifact
	for _, table := range top.Tables("artifacts", "source") {
		a := artifact{
			source: table.Required("source"), destination: table.String("destination"), exclude: table.Strings("exclude"),
			service: readService(table),
		}
		if a.service != "" && a.source != "" && !path.IsAbs(a.source) {
			table.Failf("source", "%.200q must be an absolute path, as it is in the service %.80q", a.source, a.service)
		}
		if slices.Contains(strings.Split(a.source, "/"), "..") || path.Clean(a.source) == "/" {
			table.Failf("source", "%.200q must not be / or hold ..", a.source)
		}
		if a.destination != "" && (!filepath.IsLocal(a.destination) || path.Clean(a.destination) == ".") {
			table.Failf("destination", "%.200q is not a relative path inside the artifacts folder", a.destination)
		}
		for _, pattern := range a.exclude {
			if _, err := path.Match(pattern, ""); err != nil {
				table.Failf("exclude", "%.200q is not a valid pattern", pattern)
			}
		}
		artifacts = append(artifacts, a)
	}
	return artifacts
}

// readService returns the sidecar that a table names, or "" for the main sandbox.
func readService(table *taskfile.Table) string {
	if service := table.String("service"); service != task.Main {
		return service
	}
	return ""
}
