package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/gorilla/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"

	"github.com/galley/galley/providers/internal/remote"
	"github.com/galley/galley/providers/internal/shell"
)

// pingTime keeps a load balancer from taking a silent command's connection for an idle one.
const pingTime = 20 * time.Second

// inputSize is the size of the messages that carry input.
const inputSize = 8 << 10

// stream is one process's WebSocket. The first byte of each message says which of its streams the rest belongs to.
//
// client-go's remotecommand would not do. Over a WebSocket it drops a command once a ping has gone a minute unanswered,
// as one does while the command is not reading its input. Over SPDY each connection holds a zlib compressor, so a
// thousand commands would take most of a gigabyte.
type stream struct {
	conn *websocket.Conn
	// ReadCloser is the empty body of the handshake's reply.
	io.ReadCloser
}

// carry moves the process's streams until its exit status comes, or ctx ends.
func (s *stream) carry(ctx context.Context, fail func(error), process shell.Process) (int, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { s.conn.Close() })
	go func() {
		for remote.Sleep(ctx, pingTime) == nil {
			_ = s.conn.WriteControl(websocket.PingMessage, nil, time.Time{}) // the reader hears of a dead connection
		}
	}()
	if process.Stdin != nil {
		go s.feed(process.Stdin, fail)
	}

	outputs := map[byte]io.Writer{protocol.StreamStdOut: process.Stdout, protocol.StreamStdErr: process.Stderr}
	for {
		_, message, err := s.conn.ReadMessage()
		switch {
		case err != nil:
			return 0, fmt.Errorf("the connection to the cluster was lost: %w", err)
		case len(message) < 2:
		case message[0] == protocol.StreamErr:
			return exitStatus(message[1:])
		case outputs[message[0]] != nil:
			if _, err := outputs[message[0]].Write(message[1:]); err != nil {
				fail(err)
				return 0, err
			}
		}
	}
}

func (s *stream) feed(stdin io.Reader, fail func(error)) {
	message := make([]byte, inputSize)
	message[0] = protocol.StreamStdIn
	for {
		n, err := stdin.Read(message[1:])
		if n > 0 && s.conn.WriteMessage(websocket.BinaryMessage, message[:1+n]) != nil {
			return // a process need not read all of its input
		}
		if errors.Is(err, io.EOF) {
			_ = s.conn.WriteMessage(websocket.BinaryMessage, []byte{protocol.StreamClose, protocol.StreamStdIn})
			return
		} else if err != nil {
			fail(err)
			return
		}
	}
}

func exitStatus(message []byte) (int, error) {
	var status metav1.Status
	if err := json.Unmarshal(message, &status); err != nil || status.Status == metav1.StatusSuccess {
		return 0, err
	}
	if cause, ok := apierrors.StatusCause(&apierrors.StatusError{ErrStatus: status}, protocol.ExitCodeCauseType); ok {
		return strconv.Atoi(cause.Message)
	}
	return 0, errors.New(status.Message)
}
