// Package model is galley's one client for language models, used by agents and judges alike. It speaks OpenAI's chat
// completions, retries what may pass, and sorts every failure into a [Kind]. It reads no environment variable: callers
// decide where a key comes from, since they must also redact it.
package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

const (
	// maxRetryDelay is the longest Retry-After that is waited for.
	maxRetryDelay = 2 * time.Minute
	maxReplyBytes = 32 << 20
)

// Client talks to one model. It is safe for concurrent use.
type Client struct {
	config   Config
	settings Settings
	service  openai.ChatCompletionService
}

// New checks the config and returns a client. It makes no call.
func New(config Config) (*Client, error) {
	settings, err := config.Settings()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
	}
	options := []option.RequestOption{
		option.WithBaseURL(cmp.Or(config.BaseURL, DefaultBaseURL)),
		option.WithAPIKey(config.APIKey),
		// The SDK's own timeout would end the retries too.
		option.WithHTTPClient(&http.Client{Transport: transport, Timeout: settings.Timeout}),
		option.WithMaxRetries(settings.MaxRetries),
		option.WithMaxRetryDelay(maxRetryDelay),
	}
	for name, value := range settings.Headers {
		options = append(options, option.WithHeader(name, value))
	}
	return &Client{config, settings, openai.NewChatCompletionService(options...)}, nil
}

// Ask returns the model's reply to one prompt. The system prompt may be empty.
func (c *Client) Ask(ctx context.Context, system, prompt string) (Reply, error) {
	messages := []Message{System(system), User(prompt)}
	if system == "" {
		messages = messages[1:]
	}
	return c.Complete(ctx, messages)
}

// Complete returns the model's next message in a conversation. The error is an [*Error], or else ctx's own. If ctx ends
// while a failed call is being retried, that failure is the error: the time went to the service, not to the model.
func (c *Client) Complete(ctx context.Context, messages []Message, tools ...Tool) (Reply, error) {
	fields := map[string]any{}
	maps.Copy(fields, c.settings.Body)
	fields["model"], fields["messages"] = c.config.ID, messages
	if len(tools) > 0 {
		fields["tools"] = tools
	}
	body, err := json.Marshal(fields)
	if err != nil {
		return Reply{}, &Error{Kind: Refused, Message: err.Error()}
	}
	call := call{config: c.config}
	var response *http.Response
	_, err = c.service.New(ctx, openai.ChatCompletionNewParams{}, option.WithRequestBody("application/json", body),
		option.WithMiddleware(call.attempt), option.WithResponseBodyInto(&response))
	if response != nil {
		response.Body.Close()
	}
	switch {
	case call.answered:
		return call.reply, nil
	case call.failure != nil:
		return Reply{}, call.failure
	case ctx.Err() != nil:
		return Reply{}, ctx.Err()
	}
	return Reply{}, &Error{Kind: Refused, Message: c.config.redact(err.Error())}
}

// call watches the SDK's attempts at one request. It reads each body itself, so that one which is cut short or holds no
// completion is retried as well, and tells the SDK which failures are worth another attempt.
type call struct {
	config   Config
	answered bool
	reply    Reply
	failure  *Error
}

func (c *call) attempt(request *http.Request, send option.MiddlewareNext) (*http.Response, error) {
	response, err := send(request)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
		response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(body))
	}
	if err != nil {
		if request.Context().Err() == nil {
			c.failure = &Error{Kind: Outage, Message: c.config.redact(err.Error())}
		}
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		c.reply, c.answered = parseReply(body)
	}
	if !c.answered {
		c.failure = Failure(response.StatusCode, c.config.redact(string(body)))
	}
	response.Header.Set("X-Should-Retry", fmt.Sprint(!c.answered && c.failure.Kind == Outage))
	return response, nil
}
