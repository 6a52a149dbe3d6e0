package hostprocess

import (
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The race itself strikes one attempt in tens of thousands, so this holds the locks that a fork would.
func TestAnUploadOutlastsTheForksThatMayHoldItsFiles(t *testing.T) {
	for name, fork := range map[string]sync.Locker{"a command": starting.RLocker(), "another child": &syscall.ForkLock} {
		sb, uploaded := &sandbox{root: t.TempDir()}, make(chan error, 1)
		fork.Lock()
		go func() { uploaded <- sb.Upload(t.Context(), strings.NewReader("")) }()
		time.Sleep(50 * time.Millisecond)
		early := len(uploaded)
		fork.Unlock()
		require.NoError(t, <-uploaded)
		require.Zero(t, early, "it ended during the fork of %s", name)
	}
}
