package taskfile

import (
	"fmt"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/galley/galley/engine/plan"
)

// Markdown reads a file that opens with YAML between two lines of "---", and returns that and the rest.
func (f Folder) Markdown(file string) (front *Table, body string, err error) {
	text, err := f.Text(file)
	if err != nil {
		return nil, "", err
	}
	name := f.Name(file)
	head, body, ok := cutFrontMatter(text)
	if !ok {
		return nil, "", fmt.Errorf("%s:1: no front matter: the file must open with YAML between two lines of ---", name)
	}
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(head), &root); err != nil {
		return nil, "", yamlError(name, err)
	}
	if len(root.Content) == 0 || root.Content[0].Tag != "!!map" && root.Content[0].Tag != "!!null" {
		return nil, "", fmt.Errorf("%s:2: want front matter of the form key: value", name)
	}
	if countNodes(&root) > maxValues {
		return nil, "", fmt.Errorf("%s holds more than the limit of %d settings", name, maxValues)
	}
	var decoded map[string]any
	if err := root.Decode(&decoded); err != nil {
		return nil, "", yamlError(name, err)
	}
	front, err = newTable(name, decoded, func(path plan.Path) int { return yamlLine(root.Content[0], path) })
	return front, body, err
}

// cutFrontMatter leaves the opening "---" in head, so that YAML's line numbers are the file's.
func cutFrontMatter(text string) (head, body string, ok bool) {
	opened, offset := false, 0
	for line := range strings.Lines(text) {
		switch trimmed := strings.TrimRight(line, " \t\n"); {
		case trimmed == "---" && opened:
			return text[:offset], text[offset+len(line):], true
		case trimmed == "---":
			opened = true
		case trimmed != "" && !opened:
			return "", "", false
		}
		offset += len(line)
	}
	return "", "", false
}

func countNodes(node *yaml.Node) int {
	n := 1
	for _, child := range node.Content {
		n += countNodes(child)
	}
	return n
}

func yamlError(name string, err error) error {
	cause, line := plan.YAMLCause(err)
	if line > 0 {
		name += ":" + strconv.Itoa(line)
	}
	return fmt.Errorf("%s: invalid YAML: %.300s", name, cause)
}

func yamlLine(node *yaml.Node, path plan.Path) int {
	line := node.Line
	for _, key := range path {
		parent := node
		for i, child := range parent.Content {
			if parent.Kind == yaml.MappingNode && i%2 == 0 && child.Value == key {
				line, node = child.Line, parent.Content[i+1]
			} else if parent.Kind == yaml.SequenceNode && strconv.Itoa(i+1) == key {
				line, node = child.Line, child
			}
		}
		if node == parent {
			break
		}
	}
	return line
}
