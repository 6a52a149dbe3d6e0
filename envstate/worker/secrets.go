package worker

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/galley/galley/envstate/internal/backend"
)

// sessionsToken returns the token in a work item's secret, which is good for that item alone, or "" if there is none.
func sessionsToken(secret string) string {
	var payload struct {
		Token string `json:"sessions_token"`
	}
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(secret, "="))
	if err != nil || json.Unmarshal(text, &payload) != nil {
		return ""
	}
	return payload.Token
}

// redact hides this process's credentials, which an error from a proxy or the service may quote.
func redact(text string) string {
	text = item{secret: os.Getenv(envWorkSecret)}.redact(text)
	return backend.Redact(text, map[string]string{"key": os.Getenv(backend.EnvKey)})
}

// redactor relies on being given whole lines, as a log handler's writer is.
type redactor struct{ io.Writer }

func (r redactor) Write(line []byte) (int, error) {
	_, err := io.WriteString(r.Writer, redact(string(line)))
	return len(line), err
}

func newLogger(w io.Writer) *slog.Logger {
	if w == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(redactor{w}, nil))
}
