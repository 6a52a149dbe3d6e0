package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

// DefaultBaseURL is OpenAI's own service.
const DefaultBaseURL = "https://api.openai.com/v1"

// Config names a model. Only ID is required.
type Config struct {
	ID, BaseURL, APIKey string
	// Params go into the body of each request, such as temperature. Four keys are the client's own, as in OpenAI's Python
	// library: extra_body, extra_headers, timeout (seconds) and max_retries.
	Params map[string]any
}

// Settings are a config's parameters, sorted by where they go.
type Settings struct {
	Body    map[string]any
	Headers map[string]string
	// Timeout bounds one attempt at a call.
	Timeout    time.Duration
	MaxRetries int
}

// Settings checks the config, and returns its parameters with the defaults filled in.
func (c Config) Settings() (Settings, error) {
	if err := c.check(); err != nil {
		return Settings{}, err
	}
	s := Settings{Body: map[string]any{}, MaxRetries: 7} // about a minute of waiting
	timeout := 1800.0
	var extra map[string]any
	own := map[string]struct {
		into any
		want string
	}{
		"extra_body":    {&extra, "an object"},
		"extra_headers": {&s.Headers, "an object of strings"},
		"timeout":       {&timeout, "a number of seconds above 0"},
		"max_retries":   {&s.MaxRetries, "a whole number, 0 or more"},
	}
	for _, key := range slices.Sorted(maps.Keys(c.Params)) {
		setting, isOwn := own[key]
		if !isOwn {
			s.Body[key] = c.Params[key]
			continue
		}
		data, _ := json.Marshal(c.Params[key])
		if json.Unmarshal(data, setting.into) != nil || timeout <= 0 || timeout > 1e9 || s.MaxRetries < 0 {
			return Settings{}, fmt.Errorf("model parameter %s: want %s", key, setting.want)
		}
	}
	maps.Copy(s.Body, extra)
	for _, key := range []string{"model", "messages", "tools", "stream", "api_key", "api_base", "base_url"} {
		if _, set := s.Body[key]; set {
			return Settings{}, fmt.Errorf("model parameter %s: galley sets it, so leave it out", key)
		}
	}
	s.Timeout = time.Duration(timeout * float64(time.Second))
	return s, nil
}

func (c Config) check() error {
	if c.ID == "" {
		return errors.New("no model is named")
	}
	if strings.ContainsFunc(c.APIKey, unicode.IsControl) {
		return errors.New("the model's key holds a line break or another control character")
	}
	if c.BaseURL == "" {
		return nil
	}
	u, err := url.Parse(c.BaseURL)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("the model's base URL is not one such as http://localhost:8000/v1")
	case strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions"):
		return errors.New("the model's base URL must end before /chat/completions")
	}
	return nil
}

// redact takes the key out of a server's words before they are cut, since half a key could no longer be found.
func (c Config) redact(text string) string {
	if len(c.APIKey) < 6 { // a placeholder, such as EMPTY
		return text
	}
	return strings.ReplaceAll(text, c.APIKey, "[redacted]")
}
