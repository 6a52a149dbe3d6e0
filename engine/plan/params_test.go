package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
)

func TestALaterLayersSourceReplacesAnEarlierOne(t *testing.T) {
	config := object(t, "{image: a, resources: {cpu: 1, memory_mb: 5}, verifier: {image: v, user: u}}")
	merged, err := plan.EnvironmentParams(config, object(t, "{snapshot: b, resources.cpu: 2, verifier: {named_image: n}}"))
	require.NoError(t, err)
	assert.Equal(t, plan.Params{
		"snapshot": "b", "resources": map[string]any{"cpu": int64(2), "memory_mb": int64(5)},
		"verifier": map[string]any{"named_image": "n", "user": "u"},
	}, merged)
	assert.Equal(t, "a", config["image"])

	_, err = plan.EnvironmentParams(object(t, "{image: a, setup: {image: b}}"))
	require.EqualError(t, err, `image is given twice, as "image" and as "setup.image"`)
}

func TestDecodeIsStrict(t *testing.T) {
	var into struct {
		Steps int `json:"steps"`
		Judge *struct {
			Model string `json:"model"`
		} `json:"judge"`
	}
	require.NoError(t, plan.Params(object(t, "{steps: 3, judge: {model: m}}")).Decode(&into))
	assert.Equal(t, 3, into.Steps)
	assert.Equal(t, "m", into.Judge.Model)
	for params, want := range map[string]string{
		"Steps: 3":           `unknown key "Steps" (did you mean "steps"?)`,
		"judge: {moedl: m}":  `judge: unknown key "moedl" (did you mean "model"?)`,
		"steps: many":        "steps: want a whole number, got string",
		"judge: {model: []}": "judge.model: want a string, got array",
	} {
		assert.EqualError(t, plan.Params(object(t, params)).Decode(&into), want)
	}
}

func TestRedactGoesByTheKeysName(t *testing.T) {
	params := plan.Params(object(t, `{max_tokens: many, HF_TOKEN: t, judge: {api_key: k, url: u}, password: "${PW}"}`))
	public, secrets := params.Redact()
	assert.Equal(t, plan.Params(object(t,
		`{max_tokens: many, HF_TOKEN: "[redacted]", judge: {api_key: "[redacted]", url: u}, password: "${PW}"}`)), public)
	assert.Equal(t, []plan.Leaf{{Field: plan.Path{"HF_TOKEN"}, Value: "t"}, {Field: plan.Path{"judge", "api_key"}, Value: "k"}}, secrets)
	assert.Equal(t, "t", params["HF_TOKEN"])
}

func TestPathsSurviveText(t *testing.T) {
	for _, path := range []plan.Path{{"image"}, {"provider_params", "a.io/b", ""}, {"harness_params", `"q" \`, "\n", "é"}} {
		var back plan.Path
		require.NoError(t, back.UnmarshalText([]byte(path.String())))
		assert.Equal(t, path, back)
	}
}
