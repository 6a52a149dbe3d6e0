package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/galley/galley/envstate/internal/backend"
)

const (
	stateVersion = 1
	selfHost     = "self-host"
)

// State is environment.yaml.
type State struct {
	Version int
	Type    string
	Status  string
	Error   string
	Tool    Tool
	// Runtime has a name before it has an id: the name is stored first, so that a lost reply loses nothing.
	Runtime Runtime
	// Previous are the Runtimes that were replaced and not yet deleted.
	Previous []Runtime
	// CreatedRole is the IAM role that galley made, if it made one.
	CreatedRole string
	CreatedAt   string
	UpdatedAt   string

	doc   *document
	fresh bool // there was no file, so there is nothing to keep
}

// Tool is the record of a Tool.
type Tool struct {
	ID       string
	Status   string
	ImageURL string
}

// Runtime is the record of a Runtime.
type Runtime struct {
	ID       string
	Name     string
	Status   string
	ToolID   string
	ImageURL string
	RoleName string
	backend.Site
	// ClientToken is set for as long as the creation is unfinished.
	ClientToken string
}

// field ties a key of the file to the string that holds it.
type field struct {
	path  string
	value *string
}

func (r *Runtime) fields(prefix string) []field {
	return []field{
		{prefix + "id", &r.ID}, {prefix + "name", &r.Name}, {prefix + "status", &r.Status},
		{prefix + "tool_id", &r.ToolID}, {prefix + "image_url", &r.ImageURL}, {prefix + "role_name", &r.RoleName},
		{prefix + "backend", &r.Backend}, {prefix + "cloud", &r.Cloud}, {prefix + "region", &r.Region},
		{prefix + "client_token", &r.ClientToken},
	}
}

func (s *State) fields() []field {
	return append(append([]field{
		{"type", &s.Type}, {"status", &s.Status}, {"error", &s.Error},
		{"tool.id", &s.Tool.ID}, {"tool.status", &s.Tool.Status}, {"tool.image_url", &s.Tool.ImageURL},
	}, s.Runtime.fields("runtime.")...),
		field{"created_role", &s.CreatedRole}, field{"created_at", &s.CreatedAt}, field{"updated_at", &s.UpdatedAt})
}

// StatePath is where the project in dir keeps its state.
func StatePath(dir string) string { return filepath.Join(dir, Folder, "environment.yaml") }

// LoadState reads the project's state, which is empty if there is no file.
func LoadState(dir string) (*State, error) {
	s := &State{Version: stateVersion, Type: selfHost}
	var err error
	if s.doc, err = readDocument(StatePath(dir)); errors.Is(err, fs.ErrNotExist) {
		s.doc, s.fresh = newDocument(StatePath(dir)), true
		return s, nil
	}
	if err == nil {
		err = s.read()
	}
	if err != nil {
		return nil, fmt.Errorf("%w; the file may record a running Runtime, so it was left untouched", err)
	}
	return s, nil
}

func (s *State) read() error {
	d := s.doc
	if found, err := d.checkVersion("version", stateVersion); err != nil || !found {
		return cmp.Or(err, fmt.Errorf("%s has no version", d.path))
	}
	if err := d.readFields(d.root(), s.fields()); err != nil {
		return err
	}
	if s.Type != selfHost {
		return fmt.Errorf("%s: type must be %s, not %.40q", d.path, selfHost, s.Type)
	}
	list, err := d.find(d.root(), "previous_runtimes", yaml.SequenceNode)
	if list == nil {
		return err
	}
	s.Previous = make([]Runtime, len(list.Content))
	for i, item := range list.Content {
		if err := d.readFields(item, s.Previous[i].fields("")); err != nil {
			return err
		}
		if s.Previous[i].ID == "" {
			return fmt.Errorf("%s:%d: an entry of previous_runtimes has no id", d.path, item.Line)
		}
	}
	return nil
}

func (d *document) readFields(mapping *yaml.Node, fields []field) error {
	for _, f := range fields {
		node, err := d.find(mapping, f.path, yaml.ScalarNode)
		if err != nil {
			return err
		}
		if node != nil {
			*f.value = node.Value
		}
	}
	return nil
}

func writeFields(mapping *yaml.Node, fields []field) {
	for _, f := range fields {
		if *f.value == "" {
			remove(mapping, f.path)
		} else if node := set(mapping, f.path, *f.value); strings.HasSuffix(f.path, "_at") {
			node.Style = yaml.DoubleQuotedStyle
		}
	}
}

// Save writes the state, stamped with the time.
func (s *State) Save() error {
	s.UpdatedAt = time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	s.CreatedAt = cmp.Or(s.CreatedAt, s.UpdatedAt)
	root := s.doc.root()
	if s.fresh { // start over, so that keys stand in their usual order and not that of the steps
		root.Content = nil
		*place(root, "version") = yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(stateVersion)}
	}
	writeFields(root, s.fields())
	remove(root, "previous_runtimes")
	for i := range s.Previous {
		list, item := place(root, "previous_runtimes"), &yaml.Node{Kind: yaml.MappingNode}
		writeFields(item, s.Previous[i].fields(""))
		list.Kind, list.Content = yaml.SequenceNode, append(list.Content, item)
	}
	return s.doc.save()
}

// Remove deletes the file.
func (s *State) Remove() error {
	if err := os.Remove(s.doc.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
