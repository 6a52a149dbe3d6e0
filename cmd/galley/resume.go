package main

import (
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/galley/galley/cmd/galley/internal/config"
	"github.com/galley/galley/engine/plan"
)

// resumeCommand returns a run's command line with --reuse, and with no secret: those become ${VAR} templates,
// or [plan.Redacted] where a flag takes none.
func resumeCommand(args []string, runID string) string {
	var words []string
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		isParams := strings.HasPrefix(flag, "--") && strings.HasSuffix(flag, "-params")
		if !isParams && !slices.Contains([]string{"--run-id", "--reuse", "--model-api-key", "--model-base-url"}, flag) {
			words = append(words, args[i])
			continue
		}
		if !joined && i+1 < len(args) {
			i++
			value = args[i]
		}
		_, isTemplate := plan.ParseTemplate(value)
		switch {
		case isParams:
			words = append(words, flag, withoutSecrets(value))
		case flag == "--run-id" || flag == "--reuse":
		case flag == "--model-api-key" && !isTemplate && value != "":
			words = append(words, flag, "${MODEL_API_KEY}")
		case flag == "--model-base-url" && !isTemplate && strings.ContainsAny(value, "@?"):
			words = append(words, flag, "${MODEL_BASE_URL}")
		default:
			words = append(words, flag, value)
		}
	}
	return shellescape.QuoteCommand(append(words, "--reuse", runID))
}

func withoutSecrets(text string) string {
	params, _ := config.ParseParams("", text) // the run has read it already
	public, secrets := params.Redact()
	if len(secrets) == 0 {
		return text
	}
	var b strings.Builder
	_ = printJSON(&b, public)
	return strings.TrimSpace(b.String())
}
