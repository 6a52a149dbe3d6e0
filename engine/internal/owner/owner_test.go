package owner

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAProcessKnownToBeGoneIsDead(t *testing.T) {
	assert.Regexp(t, `^[a-z0-9-]{1,63}$`, New())
	assert.Equal(t, Alive, StateOf(New()))
	assert.Equal(t, Dead, StateOf(fmt.Sprintf("%s-%d-1-x", machine(), os.Getpid())), "its id was reused")
	for _, label := range []string{"", "someone", "0123456789ab-1-1-x", machine() + "-0-1-x"} {
		assert.Equal(t, Unknown, StateOf(label), label)
	}

	child := exec.Command("sleep", "600")
	require.NoError(t, child.Start())
	started, _ := startTime(child.Process.Pid)
	label := fmt.Sprintf("%s-%d-%s-x", machine(), child.Process.Pid, started)
	assert.Equal(t, Alive, StateOf(label))
	require.NoError(t, child.Process.Kill())
	assert.Eventually(t, func() bool { return StateOf(label) == Dead }, time.Minute, 10*time.Millisecond, "a zombie")
	require.Error(t, child.Wait())
	assert.Equal(t, Dead, StateOf(label))
}
