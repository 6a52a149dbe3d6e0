package testenv

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// ListenBesideEngine listens on the loopback address of the test engine's own network namespace, where the engine
// itself, and a container on its host network, can reach it.
func ListenBesideEngine(t testing.TB) net.Listener {
	t.Helper()
	conn, err := net.Dial("unix", strings.TrimPrefix(Docker(t), "unix://"))
	require.NoError(t, err)
	defer conn.Close()
	socket, err := conn.(*net.UnixConn).File()
	require.NoError(t, err)
	defer socket.Close()
	engine, err := unix.GetsockoptUcred(int(socket.Fd()), unix.SOL_SOCKET, unix.SO_PEERCRED)
	require.NoError(t, err)
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", engine.Pid))
	require.NoError(t, err)
	defer namespace.Close()

	var listener net.Listener
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so the thread ends with this goroutine
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			listener, err = net.Listen("tcp", "127.0.0.1:0")
		}
	}()
	<-done
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}
