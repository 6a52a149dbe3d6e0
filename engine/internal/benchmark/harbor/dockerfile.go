package harbor

import (
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const dockerfile = "environment/Dockerfile"

// readBuildFiles tells recipes which Dockerfiles the task has.
func (t *task) readBuildFiles() error {
	built := []string{"environment"}
	if t.separate {
		built = append(built, t.layout.tests)
		if file := t.layout.tests + "/Dockerfile"; t.folder.Has(file) {
			t.facts.Environment.VerifierDockerfile = file
		}
	}
	for _, dir := range built {
		if file := dir + "/docker-compose.yaml"; t.folder.Has(file) {
			t.lacks(t.folder.Name(file), "Docker Compose")
		}
	}
	if !t.folder.Has(dockerfile) {
		return nil
	}
	text, err := t.folder.Bytes(dockerfile)
	t.facts.Environment.Dockerfile, t.facts.Environment.DockerfileWorkdir = dockerfile, finalWorkdir(string(text))
	return err
}

var (
	continuation = regexp.MustCompile(`\\[ \t]*\n(?:[ \t]*(?:#.*)?\n)*`)
	comment      = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
	heredoc      = regexp.MustCompile(`(?:^|\s)\d?<<-?["']?([A-Za-z_]\w*)`)
)

// finalWorkdir returns the directory in which a Dockerfile's image starts, or "" if only the base image or the value
// of a variable could tell.
func finalWorkdir(text string) string {
	text = comment.ReplaceAllString(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "")
	stages := map[string]string{}
	var stage, workdir string
	var open []string // the heredocs that have begun and not ended
	for line := range strings.Lines(continuation.ReplaceAllString(text, "")) {
		line = strings.TrimSpace(line)
		words := strings.Fields(strings.ToLower(line))
		switch {
		case len(open) > 0:
			if line == open[0] {
				open = open[1:]
			}
		case len(words) < 2:
		case words[0] == "from":
			base := len(words) - 1
			if stage = ""; len(words) >= 4 && words[base-1] == "as" {
				stage, base = words[base], base-2
			}
			workdir = stages[words[base]]
		case words[0] == "workdir":
			workdir = changeDir(workdir, strings.Trim(strings.TrimLeftFunc(line, unicode.IsLetter), " \t\"'"))
		case words[0] == "run" || words[0] == "copy" || words[0] == "add":
			for _, match := range heredoc.FindAllStringSubmatch(line, -1) {
				open = append(open, match[1])
			}
		}
		stages[stage] = workdir
	}
	return workdir
}

func changeDir(from, to string) string {
	if !path.IsAbs(to) && from != "" {
		to = from + "/" + to
	}
	const maxPath = 4096
	if !path.IsAbs(to) || len(to) > maxPath || strings.Contains(to, "$") ||
		!utf8.ValidString(to) || strings.ContainsFunc(to, unicode.IsControl) {
		return ""
	}
	return path.Clean(to)
}
