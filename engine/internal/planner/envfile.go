package planner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"

	"github.com/galley/galley/engine/internal/redact"
	"github.com/galley/galley/engine/internal/textfile"
	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/engine/results"
)

const maxEnvFile = 1 << 20

// LoadEnvFiles sets their variables in this process, since the providers' SDKs, git and the Python agents read them there.
func LoadEnvFiles(paths []string, secrets *redact.Secrets) error {
	for _, path := range paths {
		text, err := textfile.ReadGiven(path, maxEnvFile)
		if err != nil {
			return fmt.Errorf("env file: %w", err)
		}
		variables, err := parseDotenv(text)
		if err != nil {
			return fmt.Errorf("env file %s: %w", path, err)
		}
		for name, value := range variables {
			secrets.AddFromHost([]string{name + "=" + value})
			if err := os.Setenv(name, value); err != nil {
				return fmt.Errorf("env file %s: %s: %w", path, name, err)
			}
		}
	}
	return nil
}

var (
	// dollars matches ${VAR} and ${VAR:-default}, or else a dollar sign alone.
	dollars    = regexp.MustCompile(`\$(\{[A-Za-z_]\w*(:-[^${}]*)?\})?`)
	lineNumber = regexp.MustCompile(`line \d+: `)
)

// parseDotenv quotes nothing of the text in an error, as any of it may be a secret.
func parseDotenv(text string) (map[string]string, error) {
	// Compose would take the end of pa$$word for a variable, where Harbor does not. The text has no NUL of its own.
	const plainDollar = "\x00"
	text = dollars.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$" {
			return plainDollar
		}
		return match
	})
	variables := map[string]string{}
	err := dotenv.ParseWithFormat(strings.NewReader(text+"\n"), "", variables, func(name string) (string, bool) {
		if value, own := variables[name]; own {
			return value, true
		}
		return os.Getenv(name), true
	}, dotenv.DotEnv)
	if err != nil && strings.Contains(err.Error(), "unterminated quoted") {
		return nil, errors.New("a quote is not closed")
	} else if err != nil {
		return nil, errors.New(lineNumber.FindString(err.Error()) + "want NAME=VALUE")
	}
	for name, value := range variables {
		if plan.CheckEnvName(name) != nil {
			return nil, errors.New("want NAME=VALUE, with a name of letters, digits and underscores")
		}
		variables[name] = strings.ReplaceAll(value, plainDollar, "$")
		if value == "" && !regexp.MustCompile(regexp.QuoteMeta(name)+`[ \t]*=`).MatchString(text) {
			delete(variables, name) // a name alone sets nothing
		}
	}
	return variables, nil
}

// lastingFiles leaves out pipes and the like, which a resume could not read again.
func lastingFiles(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular() || strings.HasPrefix(filepath.Clean(path), "/dev/fd/") || path == "/dev/stdin"
	})
}

// recallEnvFiles puts the run's files before the user's. One may be gone, as on another machine, and its variables set otherwise.
func (s *Planner) recallEnvFiles(was *results.Settings) {
	given := s.earlier.givenPaths(s.opts.EnvFiles)
	stored := slices.DeleteFunc(s.earlier.storedPaths(was.EnvFiles), func(path string) bool {
		_, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			s.events.Warn(fmt.Sprintf("the run's --env-file %s is gone, so its variables must come from elsewhere", path))
			return true
		}
		return slices.Contains(given, path)
	})
	s.opts.EnvFiles = slices.Concat(stored, given)
}
