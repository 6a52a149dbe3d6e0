package gateway_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/testdata/testenv"
)

// BenchmarkConversationGrowth has each request repeat the conversation so far, so the work is the size of all requests.
// Some agents also shorten their old results, which changes every request in the middle.
func BenchmarkConversationGrowth(b *testing.B) {
	for name, kept := range map[string]int{"whole": 1000, "shortened": 5} {
		testenv.Growth(b, name+"/calls", 50, "KB-sent", func(b *testing.B, calls int) (int, func()) {
			requests, size := make([]string, calls), 0
			messages := []string{`{"role": "user", "content": "begin"}`}
			for i := range requests {
				requests[i] = `{"model": "m", "messages": [` + strings.Join(messages, ",") + `]}`
				size += len(requests[i])
				messages = append(messages, fmt.Sprintf(`{"role": "assistant", "content": "step %d"}`, i),
					fmt.Sprintf(`{"role": "user", "content": "%d%s"}`, i, strings.Repeat(`a line of a command's output\n`, 64)))
				if i >= kept {
					messages[2*(i-kept)+2] = fmt.Sprintf(`{"role": "user", "content": "output %d is left out"}`, i-kept)
				}
			}
			var replies atomic.Int64
			model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				answer(http.StatusOK, says(fmt.Sprint("step ", int(replies.Add(1)-1)%calls), "stop"))(w, r)
			}))
			b.Cleanup(model.Close)
			return size / 1000, func() {
				agent := start(b, model.URL+"/v1", nil, gateway.Limit{}).open(b, gateway.Turn{})
				for _, request := range requests {
					status, _ := agent.post(chatPath, request)
					require.Equal(b, http.StatusOK, status)
				}
				agent.end(gateway.Completed)
				stored, err := json.Marshal(agent.trajectory.Load())
				require.NoError(b, err)
				b.ReportMetric(float64(len(stored))/1e3/float64(calls), "KB-stored/call")
			}
		})
	}
}
