package shell

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/galley/galley/providers"
)

func TestOutputIsExactHoweverItIsSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "\n", "\x1e", "\x1eT", "\x1eTA", "TAG "}
	for range 2000 {
		var text []byte
		for range random.IntN(8) {
			text = append(text, pieces[random.IntN(len(pieces))]...)
		}
		if bytes.Contains(text, []byte("\x1eTAG")) {
			continue
		}
		stream, whole := text, random.IntN(2) == 0
		if whole {
			stream = append(bytes.Clone(text), "\x1eTAG 7 2\nwhat a background process says"...)
		}

		var got bytes.Buffer
		out := newOutput(providers.Command{Stdout: &got}, "TAG", nil)
		for len(stream) > 0 {
			n := 1 + random.IntN(len(stream))
			_, err := out.stdout.Write(stream[:n])
			require.NoError(t, err)
			stream = stream[n:]
		}
		code, kills, ok := out.finish()
		require.Equal(t, string(text), got.String())
		require.Equal(t, whole, ok)
		if whole {
			require.Equal(t, []int64{7, 2}, []int64{int64(code), kills})
		}
	}
}
