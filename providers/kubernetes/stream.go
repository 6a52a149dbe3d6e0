package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	gorilla "github.com/gorilla/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport/websocket"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/galley/galley/providers/internal/remote"
	"github.com/galley/galley/providers/internal/shell"
)

// pingTime keeps a load balancer from taking a silent command's connection for an idle one.
const pingTime = 20 * time.Second

// stream is one process's WebSocket. The first byte of each message says which of its streams the rest belongs to.
//
// client-go's remotecommand would not do. Over a WebSocket it drops a command once a ping has gone a minute unanswered,
// as one does while the command is not reading its input. Over SPDY each connection holds a zlib compressor, so a
// thousand commands would take most of a gigabyte.
type stream struct{ *gorilla.Conn }

func dial(ctx context.Context, config *rest.Config, target *url.URL) (*stream, error) {
	transport, holder, err := websocket.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	done := make(chan error)
	go func() { // the handshake heeds ctx's deadline, but not its cancellation
		conn, err := websocket.Negotiate(transport, holder, request, protocol.StreamProtocolV5Name)
		select {
		case done <- err:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case err := <-done:
		return &stream{holder.Connection()}, withStatus(err)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// withStatus makes a refused handshake look like any other refused call.
func withStatus(err error) error {
	refused, ok := errors.AsType[*httpstream.UpgradeFailureError](err)
	if !ok {
		return err
	}
	// Of a reply that is not the API's own, client-go keeps only the text.
	found := regexp.MustCompile(`bad handshake \((\d{3}) `).FindStringSubmatch(refused.Error())
	if found == nil {
		return refused.Cause
	}
	code, _ := strconv.ParseInt(found[1], 10, 32)
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Code: int32(code), Message: refused.Cause.Error(), Details: &metav1.StatusDetails{RetryAfterSeconds: 1},
	}}
}

// carry moves the process's streams until its exit status comes, or ctx ends.
func (s *stream) carry(ctx context.Context, fail func(error), process shell.Process) (int, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { s.Close() })
	go func() {
		for remote.Sleep(ctx, pingTime) == nil {
			_ = s.WriteControl(gorilla.PingMessage, nil, time.Time{}) // the reader hears of a dead connection
		}
	}()
	if process.Stdin != nil {
		go s.feed(process.Stdin, fail)
	}

	outputs := map[byte]io.Writer{protocol.StreamStdOut: process.Stdout, protocol.StreamStdErr: process.Stderr}
	for {
		_, message, err := s.ReadMessage()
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
	message := make([]byte, 16<<10)
	message[0] = protocol.StreamStdIn
	for {
		n, err := stdin.Read(message[1:])
		if n > 0 && s.WriteMessage(gorilla.BinaryMessage, message[:1+n]) != nil {
			return // a process need not read all of its input
		}
		if errors.Is(err, io.EOF) {
			_ = s.WriteMessage(gorilla.BinaryMessage, []byte{protocol.StreamClose, protocol.StreamStdIn})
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
