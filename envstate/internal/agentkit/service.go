package agentkit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/galley/galley/envstate/internal/backend"
)

// service is one OpenAPI service. Replies echo a Runtime's variables and its gateway key, so none is ever quoted.
type service struct {
	name, version, region, endpoint string
	keys                            keys
}

// object is a request's body, or a part of one.
type object = map[string]any

// apiError is a refusal by the service.
type apiError struct{ Code, Message, requestID string }

func (e *apiError) Error() string {
	return fmt.Sprintf("%s: %s (request %s)", e.Code, e.Message, e.requestID)
}

// hasCode reports whether err is a refusal whose code holds part.
func hasCode(err error, part string) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && strings.Contains(refusal.Code, part)
}

// post calls an action that takes JSON, as AgentKit's do.
func (s *service) post(ctx context.Context, action string, request object, result any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return s.call(ctx, http.MethodPost, action, url.Values{}, body, result)
}

// get calls an action that takes its parameters in the query, as IAM's do.
func (s *service) get(ctx context.Context, action string, query url.Values, result any) error {
	return s.call(ctx, http.MethodGet, action, query, nil, result)
}

// call tries again after a failure that may pass. That is safe, since whatever is created has a unique name.
func (s *service) call(ctx context.Context, method, action string, query url.Values, body []byte, result any) error {
	query.Set("Action", action)
	query.Set("Version", s.version)
	address := s.endpoint + "/?" + strings.ReplaceAll(query.Encode(), "+", "%20")
	var last error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		var reply *http.Response
		reply, last = s.send(ctx, method, address, body, result) //nolint:bodyclose // send closes it
		if last == nil || reply == nil {
			return struct{}{}, last
		}
		if reply.StatusCode < 500 && reply.StatusCode != http.StatusTooManyRequests {
			return struct{}{}, backoff.Permanent(last)
		}
		if seconds, err := strconv.Atoi(reply.Header.Get("Retry-After")); err == nil {
			return struct{}{}, backoff.RetryAfter(min(seconds, 60))
		}
		return struct{}{}, last
	}, backoff.WithMaxTries(5), backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval: 200 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.2, MaxInterval: 10 * time.Second,
	}))
	if err != nil {
		return fmt.Errorf("%s: %w", action, last)
	}
	return nil
}

// send makes one request. It returns no response if none arrived whole.
func (s *service) send(ctx context.Context, method, address string, body []byte, result any) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	s.sign(req, body, time.Now())
	// A redirect would carry the environment key to another host.
	client := http.Client{Timeout: time.Minute, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}
	response, err := client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("no reply from %s: %w", s.endpoint, errors.Unwrap(err))
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 16<<20))
	if err != nil {
		return nil, fmt.Errorf("reading the reply from %s: %w", s.endpoint, err)
	}
	reply := struct {
		ResponseMetadata *struct {
			RequestID string `json:"RequestId"`
			Error     *apiError
		}
		Result any
	}{Result: result}
	err = json.Unmarshal(text, &reply)
	if meta := reply.ResponseMetadata; meta != nil && meta.Error != nil && meta.Error.Code != "" { // even with status 200
		meta.Error.requestID = meta.RequestID
		meta.Error.Message = backend.Redact(meta.Error.Message, map[string]string{"token": s.keys.sessionToken})
		return response, meta.Error
	}
	if err != nil || reply.ResponseMetadata == nil || response.StatusCode != http.StatusOK {
		return response, fmt.Errorf("%s answered %s, and not as the API does", s.endpoint, response.Status)
	}
	return response, nil
}
