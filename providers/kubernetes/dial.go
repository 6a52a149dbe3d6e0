package kubernetes

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/gorilla/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
)

// upgrader is a transport whose replies have a [stream] for a body. client-go's own gives each connection 66 KB of
// buffers and a copy of the certificates, which a thousand commands cannot afford.
type upgrader struct{ websocket.Dialer }

// newUpgrader returns one that sends the kubeconfig's credentials.
func newUpgrader(config *rest.Config) (http.RoundTripper, error) {
	secure, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	if secure != nil {
		secure.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	}
	u := &upgrader{websocket.Dialer{
		Proxy: config.Proxy, TLSClientConfig: secure, Subprotocols: []string{protocol.StreamProtocolV5Name},
		ReadBufferSize: 1024, WriteBufferSize: inputSize, WriteBufferPool: &sync.Pool{},
	}}
	if u.Proxy == nil {
		u.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	return rest.HTTPWrappersForConfig(config, u)
}

func (u *upgrader) RoundTrip(request *http.Request) (*http.Response, error) {
	conn, reply, err := u.DialContext(request.Context(), "ws"+strings.TrimPrefix(request.URL.String(), "http"), request.Header)
	if err == nil {
		reply.Body = &stream{conn: conn, ReadCloser: reply.Body}
	} else if reply != nil && reply.StatusCode != http.StatusSwitchingProtocols {
		err = nil // the transport above refreshes its credentials when it sees a 401
	}
	return reply, err
}

func dial(ctx context.Context, transport http.RoundTripper, target *url.URL) (*stream, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	var s *stream
	done := make(chan error)
	go func() { // the handshake heeds ctx's deadline, but not its cancellation
		reply, err := transport.RoundTrip(request)
		if err == nil {
			defer reply.Body.Close()
			if s, _ = reply.Body.(*stream); s == nil {
				err = refusal(reply)
			}
		}
		select {
		case done <- err:
		case <-ctx.Done():
			if s != nil {
				s.conn.Close()
			}
		}
	}()
	select {
	case err := <-done:
		return s, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// refusal makes a refused handshake look like any other refused call.
func refusal(reply *http.Response) error {
	body, _ := io.ReadAll(reply.Body) // the dialer has read it, up to 1 KB
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Message == "" {
		status.Message = reply.Status + ": " + strings.TrimSpace(string(body))
	}
	seconds, _ := strconv.ParseInt(reply.Header.Get("Retry-After"), 10, 32)
	status.Code, status.Details = int32(reply.StatusCode), &metav1.StatusDetails{RetryAfterSeconds: int32(seconds)}
	return &apierrors.StatusError{ErrStatus: status}
}
