package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/remote"
)

type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("daytona answered %d: %.500s", e.status, e.message)
}

// Status returns the HTTP status behind err, or 0.
func Status(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	return 0
}

// full tells a quota that is used up from a request that is too large. Both are a 400.
const full = `total \w+ limit exceeded|no available runners`

func refusal(response *http.Response, body []byte) error {
	var said struct{ Message string }
	_ = json.Unmarshal(body, &said) // a proxy's page is quoted as it is
	status := response.StatusCode
	message := cmp.Or(said.Message, string(body), http.StatusText(status))
	err := &statusError{status, strings.Join(strings.Fields(message), " ")}
	if status == http.StatusTooManyRequests || status < 500 && remote.Says(message, full) {
		return remote.Busy(err, retryAfter(response.Header))
	}
	return &plan.Fault{Kind: plan.FaultProvider, Err: err, Transient: status >= 500 || status == http.StatusRequestTimeout}
}

// retryAfter reads headers such as Retry-After-sandbox-create, which are named for the limit that was hit.
func retryAfter(header http.Header) (longest time.Duration) {
	for name := range header {
		if strings.HasPrefix(name, "Retry-After") {
			wait, _ := time.ParseDuration(header.Get(name) + "s")
			longest = max(longest, wait)
		}
	}
	return longest
}
