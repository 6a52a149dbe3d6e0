package yamlfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAKeyThatRunsIntoItsValueIsRefusedByItsNameAlone(t *testing.T) {
	for _, text := range []string{
		"{id: a, api_key:sk-literal}", `{api_key:"sk-literal"}`, "{api_key=sk-literal}", "{api_key sk-literal}",
		"{api_key:sk-literal, api_key:sk-literal}", "{api_key:sk-literal base_url: u}", "[id: a, api_key:sk-literal]", "env:\n  api_key:sk-literal",
	} {
		_, err := ParseSettings("f", []byte(text))
		assert.Regexp(t, `^f:\d: want a colon and a space after a key, as in 'api_key: VALUE'$`, err, text)
	}
	for _, text := range []string{
		"image: auth:2024-01-01", "image:\n  python:3.12-bookworm", "volumes: [keys:/etc/some/keys]", "verifier_env: [api_key=sk-literal]",
		`{"a:b": null, c: , d e: f}`, "text:\n  Keys are in the vault.",
	} {
		_, err := ParseSettings("f", []byte(text))
		assert.NoError(t, err, text)
	}
}

func TestASecretWithNoNameIsRefusedUnquoted(t *testing.T) {
	for _, text := range []string{
		"{sk-madeup0123456789abcdef}", `{id: a, "sk-madeup0123456789abcdef"}`, "model:\n  sk-madeup0123456789abcdef:",
		"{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}", "[{bWFkZXVwMDEyMzQ1Njc4OQ==}]",
	} {
		_, err := ParseSettings("f", []byte(text))
		assert.Regexp(t, `^f:\d: a key with no value looks like a secret: give its name first, as in 'api_key: VALUE'$`, err, text)
	}
	for _, text := range []string{"terminationGracePeriodSeconds:", "{A_LONG_NAME_OF_2_PARTS}", "{madeup0123456789abcdef: null}"} {
		_, err := ParseSettings("f", []byte(text))
		assert.NoError(t, err, text)
	}
}
