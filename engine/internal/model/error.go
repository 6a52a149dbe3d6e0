package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// Kind says why a call failed.
type Kind string

// The kinds of failure. Only an outage is retried.
const (
	Denied   Kind = "denied"   // a bad key, no credit or an unknown model: every other call will fail too
	Outage   Kind = "outage"   // the service is down, overloaded or out of reach, and may come back
	Overflow Kind = "overflow" // the conversation is longer than the model's context
	Refused  Kind = "refused"  // the service will not take this request, for another reason
)

// Error is a call that failed, after any retries.
type Error struct {
	Kind Kind
	// Status is the HTTP status, or 0 if there was no response.
	Status  int
	Message string
}

func (e *Error) Error() string {
	what := map[Kind]string{
		Denied:   "the model's service refused the key, or knows no such model at this base URL",
		Outage:   "the model's service failed",
		Overflow: "the request is longer than the model's context",
		Refused:  "the model's service refused the request",
	}[e.Kind]
	if e.Status != 0 {
		what += fmt.Sprintf(" (HTTP %d)", e.Status)
	}
	return what + ": " + e.Message
}

// Servers agree on no code for these, so their words are matched.
const (
	overflowWords = `context[ _](length|window|size)|maximum context|(prompt|input) is too long|maximum model length|` +
		`exceeds the maximum number of tokens|maximum prompt length`
	deniedWords = `insufficient_quota|model_not_found|invalid model|not a valid model|unknown model|model not exist|` +
		`api[ _]key not valid|(invalid|incorrect)[ _]api[ _]key|credit balance is too low|llm provider not provided`
	filteredWords = `moderation|content[ _](policy|filter)`
)

// Failure sorts a response that holds no completion. It serves agents that call a model with a client of their own too.
func Failure(status int, body string) *Error {
	verdict := servicesWords(body)
	says := func(words string) bool { return regexp.MustCompile("(?i)" + words).MatchString(verdict) }
	kind := Refused
	switch {
	case says(deniedWords):
		kind = Denied
	case status == http.StatusTooManyRequests:
		kind = Outage
	case says(overflowWords), status == http.StatusRequestEntityTooLarge:
		kind = Overflow
	case says(filteredWords):
	case status == http.StatusUnauthorized, status == http.StatusPaymentRequired, status == http.StatusForbidden,
		status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		kind = Denied
	case status < 400, status == http.StatusRequestTimeout, status == http.StatusConflict, status >= 500:
		kind = Outage
	}
	return &Error{Kind: kind, Status: status, Message: gist(body)}
}

// servicesWords leaves out what the model wrote in a reply that broke off, since its "invalid model" must not end a run.
func servicesWords(body string) string {
	if !strings.Contains(body, `"choices"`) {
		return body
	}
	var parsed struct {
		Error   json.RawMessage
		Choices []struct{ Error json.RawMessage }
	}
	_ = json.Unmarshal([]byte(body), &parsed) // a body that was cut short has no words of the service's
	var words strings.Builder
	words.WriteString(string(parsed.Error))
	for _, choice := range parsed.Choices {
		words.WriteString(string(choice.Error))
	}
	return words.String()
}

// gist returns the message of an error's body, or else the body, as one short line.
func gist(body string) string {
	var parsed struct{ Error struct{ Message string } }
	if json.Unmarshal([]byte(body), &parsed) == nil && parsed.Error.Message != "" {
		body = parsed.Error.Message
	}
	words, length := strings.Fields(strings.ToValidUTF8(body, "\uFFFD")), 0
	for i, word := range words {
		if length += len(word) + 1; length > 500 { // between words, so that a secret is whole or absent
			return strings.Join(append(words[:i], "…"), " ")
		}
	}
	if len(words) == 0 {
		return "(an empty reply)"
	}
	return strings.Join(words, " ")
}
