package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheResumeCommandIsQuotedAndHoldsNoSecret(t *testing.T) {
	for want, args := range map[string][]string{
		"galley run demo --task 'a b' --reuse R":                          {"run", "demo", "--run-id", "R", "--task", "a b"},
		"galley --k=2 --reuse R":                                          {"--reuse=R", "--k=2"},
		"galley --model-api-key '${MODEL_API_KEY}' --reuse R":             {"--model-api-key=plainword"},
		"galley --model-api-key '${MINE}' --reuse R":                      {"--model-api-key", "${MINE}"},
		"galley --model-base-url http://a/v1 --reuse R":                   {"--model-base-url", "http://a/v1"},
		`galley --env-params '{"env.PGPASSWORD":"[redacted]"}' --reuse R`: {"--env-params", "env.PGPASSWORD: plainword"},
		"galley --env-params 'image: a' --reuse R":                        {"--env-params", "image: a"},

		"galley --model-base-url '${MODEL_BASE_URL}' --reuse R":          {"--model-base-url", "http://me:plainword@a/v1"},
		`galley --env-params '{"env":{"TOKEN":"[redacted]"}}' --reuse R`: {"--env-params", "env: {TOKEN: plainword}"},
	} {
		assert.Equal(t, want, resumeCommand(append([]string{"galley"}, args...), "R"))
	}
}
