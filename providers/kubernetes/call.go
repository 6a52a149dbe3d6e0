package kubernetes

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers/internal/remote"
)

const (
	// callTime bounds one try of a call. It is the API server's own limit.
	callTime = time.Minute
	// tries give a server that is down or failing about half a minute to come back.
	tries = 8
)

// call makes a call that does no harm if it arrives twice. It waits out a 429 for as long as ctx lasts.
func call(ctx context.Context, try func(context.Context) error) error {
	return remote.Retry(ctx, tries, nil, func() error {
		ctx, cancel := context.WithTimeout(quiet(ctx), callTime)
		defer cancel()
		return classify(try(ctx))
	})
}

// send is [call] for a request whose reply is of no use.
func send(ctx context.Context, request *rest.Request) error {
	return call(ctx, func(ctx context.Context) error { return request.Do(ctx).Error() })
}

func classify(err error) error {
	if err == nil {
		return nil
	}
	if apierrors.IsTooManyRequests(err) {
		seconds, _ := apierrors.SuggestsClientDelay(err)
		return remote.Busy(err, time.Duration(seconds)*time.Second)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return &plan.Fault{Kind: plan.FaultProvider, Err: err, Transient: !untrusted && (inDoubt(err) || apierrors.IsConflict(err))}
}

// inDoubt reports whether a call may have taken effect: it succeeded, the server failed, or no reply came.
func inDoubt(err error) bool {
	status, replied := errors.AsType[*apierrors.StatusError](err)
	return !replied || status.ErrStatus.Code >= http.StatusInternalServerError
}

// quiet keeps client-go's log, which only repeats the errors that it returns, off the user's terminal.
func quiet(ctx context.Context) context.Context { return logr.NewContext(ctx, logr.Discard()) }
