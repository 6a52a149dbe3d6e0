package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/envstate/internal/backend"
)

const configVersion = 1

// Config is sandbox.yaml. Each method reads only what it returns, so that a command asks for no value, and no
// ${VAR}, that it will not use. Each reports all of the faults that it finds.
type Config struct{ doc *document }

// ConfigPath is where the project in dir keeps its settings.
func ConfigPath(dir string) string { return filepath.Join(dir, Folder, "sandbox.yaml") }

// LoadConfig reads the settings of the project in dir.
func LoadConfig(dir string) (*Config, error) {
	doc, err := readDocument(ConfigPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w (run `galley sandbox init -t self-host`)", ConfigPath(dir), fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	// The version at the top of the file is that of AgentKit's own tools.
	if _, err := doc.checkVersion("self_host.version", configVersion); err != nil {
		return nil, err
	}
	r := reader{doc: doc}
	if kind := r.text("project_type"); kind != selfHost {
		r.fail("project_type", "must be %s", selfHost)
	}
	return &Config{doc}, r.err()
}

// Site returns where the project's Tool and Runtime are to be made.
func (c *Config) Site() (backend.Site, error) {
	r := reader{doc: c.doc}
	site := backend.Site{Backend: r.choice("self_host.backend", backend.AgentKit, backend.Docker)}
	if site.Backend == backend.Docker {
		return site, nil
	}
	site.Backend = backend.AgentKit
	site.Cloud = r.choice("self_host.cloud", "volcengine", "byteplus")
	site.Region = r.optional("self_host.region")
	return site, r.err()
}

const (
	toolIDKey  = "self_host.sandbox.id"
	pendingKey = "self_host.sandbox.pending"
	siteKey    = "self_host.sandbox.created"
)

// ToolRecord is what the file says of the project's Tool.
type ToolRecord struct {
	// Pending is the name under which a Tool was asked for, while its ID is unknown.
	ID, Pending string
	// Site is where galley asked for it. It is empty for a Tool that galley did not make.
	Site backend.Site
}

// Label is the Tool's id or, until that is known, its name.
func (t ToolRecord) Label() string { return cmp.Or(t.ID, t.Pending) }

// siteFields name the Tool again, so that its site is not taken for that of an id which the user puts in its place.
func (t *ToolRecord) siteFields(label *string) []field {
	return []field{
		{siteKey + ".tool", label}, {siteKey + ".backend", &t.Site.Backend},
		{siteKey + ".cloud", &t.Site.Cloud}, {siteKey + ".region", &t.Site.Region},
	}
}

// ToolRecord returns the record of the Tool, which is empty if there is none.
func (c *Config) ToolRecord() (ToolRecord, error) {
	r := reader{doc: c.doc}
	t := ToolRecord{ID: r.text(toolIDKey), Pending: r.text(pendingKey)}
	if IsPlaceholder(t.ID) {
		t.ID = ""
	}
	var label string
	err := c.doc.readFields(c.doc.root(), t.siteFields(&label))
	if label == "" || label != t.Label() {
		t.Site = backend.Site{}
	}
	return t, cmp.Or(r.err(), err)
}

// RecordTool saves what [Config.ToolRecord] returns.
func (c *Config) RecordTool(t ToolRecord) error {
	root, label := c.doc.root(), t.Label()
	set(root, toolIDKey, t.ID)
	writeFields(root, append(t.siteFields(&label), field{pendingKey, &t.Pending}))
	if label == "" {
		remove(root, siteKey)
	}
	return c.doc.save()
}

// Tool returns the Tool that the file describes, without a name.
func (c *Config) Tool() (backend.ToolSpec, error) {
	r := reader{doc: c.doc}
	spec := backend.ToolSpec{
		Image:   r.image("self_host.sandbox.image_url", r.required),
		Command: r.optional("self_host.sandbox.command"),
		Port:    r.number("self_host.sandbox.port", 65535),
		Size:    r.size("self_host.sandbox"),
		Env:     r.variables("self_host.sandbox.env"),
	}
	return spec, r.err()
}

// Runtime returns the Runtime that the file describes, without a name. toolID, if set, overrides the file's.
func (c *Config) Runtime(site backend.Site, toolID string) (backend.RuntimeSpec, error) {
	r := reader{doc: c.doc}
	if toolID == "" {
		if toolID = r.text(toolIDKey); toolID == "" || IsPlaceholder(toolID) {
			r.fail(toolIDKey, "names no Tool: run `galley sandbox create`, or pass --tool-id")
		}
	}
	spec := backend.RuntimeSpec{ToolID: toolID, Size: r.size("self_host.runtime"), Env: r.variables("self_host.runtime.env")}
	if site.Backend == backend.AgentKit {
		spec.Image = r.image("self_host.runtime.image_url", r.required)
		spec.Role = r.optional("self_host.runtime.role_name")
	} else {
		spec.Image = r.image("self_host.runtime.image_url", r.optional)
		spec.Binary = r.optional("self_host.runtime.binary")
		spec.Network = r.optional("self_host.runtime.network")
		spec.Socket = r.optional("self_host.runtime.docker_socket")
		spec.MaxSessions = r.number("self_host.runtime.max_sessions", 1000)
		spec.SandboxSize, spec.SandboxEnv = r.size("self_host.sandbox"), r.variables("self_host.sandbox.env")
	}
	spec.Env[backend.EnvToolID] = toolID
	for _, name := range []string{backend.EnvEnvironmentID, backend.EnvBaseURL, backend.EnvKey} {
		path := r.environmentKey(name)
		value := r.required(path)
		if regexp.MustCompile(`[^!-~]`).MatchString(value) {
			r.fail(path, "holds a space or a character that is not ASCII: copy it again")
		}
		if name == backend.EnvBaseURL {
			r.checkBaseURL(path, value)
		}
		spec.Env[name] = value
	}
	return spec, r.err()
}

// environmentKeys are the keys of self_host.environment that give each variable, the usual one first.
func environmentKeys(variable string) []string {
	short := strings.ToLower(strings.TrimPrefix(variable, "ANTHROPIC_"))
	return slices.Compact([]string{strings.TrimPrefix(short, "environment_"), short, variable, strings.ToLower(variable)})
}

// environmentKey returns the path at which the file gives a variable, or else should.
func (r *reader) environmentKey(variable string) string {
	keys, found := environmentKeys(variable), ""
	for _, key := range keys {
		if path := "self_host.environment." + key; r.node(path, yaml.ScalarNode) == nil {
			continue
		} else if found != "" {
			r.fail(path, "repeats %s: keep one", found)
		} else {
			found = path
		}
	}
	return cmp.Or(found, "self_host.environment."+keys[0])
}

func (r *reader) checkBaseURL(path, value string) {
	if u, err := url.Parse(value); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		r.fail(path, "must be an address such as https://api.anthropic.com")
	} else if strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/v1") {
		r.fail(path, "must not end in /v1, which the worker adds")
	}
}

// Misspelt returns a warning for each key that is close to one of galley's. Other keys may be AgentKit's own.
func (c *Config) Misspelt() []string {
	known := map[string][]string{
		"self_host":         {"version", "backend", "cloud", "region", "sandbox", "runtime", "environment"},
		"self_host.sandbox": {"id", "pending", "created", "image_url", "command", "port", "cpu_milli", "memory_mb", "env"},
		"self_host.runtime": {
			"image_url", "role_name", "cpu_milli", "memory_mb", "env", "binary", "network", "docker_socket", "max_sessions",
		},
		"self_host.environment": slices.Concat(
			environmentKeys(backend.EnvEnvironmentID), environmentKeys(backend.EnvBaseURL), environmentKeys(backend.EnvKey)),
	}
	var warnings []string
	for path, keys := range known {
		section, _ := c.doc.find(c.doc.root(), path, yaml.MappingNode)
		for key, value := range entries(section) {
			if !slices.Contains(keys, key) && plan.Nearest(key, keys) != "" {
				warnings = append(warnings, fmt.Sprintf("%s:%d: %v", c.doc.path, value.Line, plan.Unknown("key", key, keys)))
			}
		}
	}
	slices.Sort(warnings)
	return warnings
}
