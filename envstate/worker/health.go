package worker

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/google/renameio/v2"

	"github.com/galley/galley/envstate/internal/backend"
	"github.com/galley/galley/envstate/internal/docker"
)

// health is whether the worker can reach its queue, for `galley env status` and for a host's checks.
type health struct {
	path string
	log  *slog.Logger

	mu     sync.Mutex
	report docker.Report
}

func (h *health) set(status, reason string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if reason = redact(reason); h.report.Status == status && h.report.Reason == reason {
		return
	}
	if h.report = (docker.Report{Status: status, Reason: reason, Time: time.Now()}); h.path == "" {
		return
	}
	text, err := json.Marshal(h.report)
	if err == nil {
		err = renameio.WriteFile(h.path, text, 0o644, renameio.WithTempDir(filepath.Dir(h.path)))
	}
	if err != nil {
		h.log.Warn("cannot write the status file", "error", err)
	}
}

// watchPolls learns how each poll went, of which the SDK's poller says nothing until it gives up.
func (h *health) watchPolls(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	reply, err := next(req)
	switch {
	case !strings.HasSuffix(req.URL.Path, "/work/poll") || req.Context().Err() != nil:
	case err != nil:
		h.set(docker.Retrying, fmt.Sprintf("cannot reach %s: %v", req.URL.Host, cmp.Or(errors.Unwrap(err), err)))
	case reply.StatusCode == http.StatusOK && strings.Contains(reply.Header.Get("Content-Type"), "json"):
		h.set(backend.Ready, "")
	case reply.StatusCode/100 != 4 || reply.StatusCode == http.StatusTooManyRequests: // most others end the worker
		h.set(docker.Retrying, fmt.Sprintf("%s answered %s, with no work queue", req.URL.Host, reply.Status))
	}
	return reply, err
}

// fail records what ends the worker, and returns it in words for the user.
func (h *health) fail(err error) error {
	if refusal, ok := errors.AsType[*anthropic.Error](err); ok {
		var body struct{ Error struct{ Message string } }
		_ = json.Unmarshal([]byte(refusal.RawJSON()), &body) // a proxy's page has no message
		err = fmt.Errorf("the work queue refused the worker with status %d (%s): check the environment's id, key and base URL",
			refusal.StatusCode, body.Error.Message)
	}
	h.set(backend.Error, err.Error())
	return errors.New(redact(err.Error()))
}

// ServeHTTP answers /ping, as AgentKit expects of a Runtime's image.
func (h *health) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	h.mu.Lock()
	ready := h.report.Status == backend.Ready
	h.mu.Unlock()
	switch {
	case req.URL.Path != "/ping":
		http.NotFound(w, req)
	case !ready:
		http.Error(w, "not polling", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "pong")
	}
}
