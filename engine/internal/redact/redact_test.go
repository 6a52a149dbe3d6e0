package redact_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/internal/redact"
)

func TestASecretIsHiddenHoweverWritesSplitIt(t *testing.T) {
	var secrets redact.Secrets
	secrets.Add("plainword-4821")
	secrets.Add("another-much-longer-key")
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"plainword-4821", "plainword-", "another-much-longer-key", "\xff", " "}
	for range 1000 {
		var text string
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		var got bytes.Buffer
		w := secrets.Writer(&got)
		for rest := []byte(text); len(rest) > 0; {
			n := 1 + random.IntN(len(rest))
			_, err := w.Write(rest[:n])
			require.NoError(t, err)
			rest = rest[n:]
		}
		require.NoError(t, w.Close())
		require.Equal(t, strings.NewReplacer(pieces[0], "[redacted]", pieces[2], "[redacted]").Replace(text), got.String())
	}
}

func TestEscapedFormsAreHiddenAndPlaceholdersAreNot(t *testing.T) {
	var secrets redact.Secrets
	secrets.Add(`pass"word<1>`)
	secrets.Add("EMPTY")
	assert.Equal(t, "[redacted] [redacted] EMPTY", secrets.String(`pass\"word<1> pass\"word\u003c1\u003e EMPTY`))
}
