package kubernetes

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/galley/galley/engine/plan"
)

const (
	// callTime bounds one try of a call. It is the API server's own limit.
	callTime = time.Minute
	// outageTime is how long a server that is down or failing is given to come back.
	outageTime = 30 * time.Second
)

// call makes a call that does no harm if it arrives twice. It waits out a 429 for as long as ctx lasts, and other
// errors that may pass for outageTime.
func call(ctx context.Context, try func(context.Context) error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 200*time.Millisecond, 10*time.Second
	for giveUp := time.Now().Add(outageTime); ; {
		limited, cancel := context.WithTimeout(quiet(ctx), callTime)
		err := try(limited)
		if cancel(); err == nil {
			return nil
		}
		fault := &plan.Fault{Kind: plan.FaultProvider, Err: err, Transient: mayPass(err)}
		if apierrors.IsTooManyRequests(err) {
			giveUp = time.Now().Add(outageTime)
		} else if !fault.Transient || time.Now().After(giveUp) {
			return fault
		}
		asked, _ := apierrors.SuggestsClientDelay(err)
		if ended := sleep(ctx, time.Duration(asked)*time.Second+pauses.NextBackOff()); ended != nil {
			return gaveUp(ended, fault)
		}
	}
}

// send is [call] for a request whose reply is of no use.
func send(ctx context.Context, request *rest.Request) error {
	return call(ctx, func(ctx context.Context) error { return request.Do(ctx).Error() })
}

// mayPass reports whether the same call could succeed later.
func mayPass(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	code := statusCode(err)
	return code == 0 || code >= http.StatusInternalServerError || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err)
}

// statusCode is 0 if no reply came.
func statusCode(err error) int32 {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code
	}
	return 0
}

// gaveUp is the error of a wait that its context ended. If time ran out, what it was waiting for is the fault.
func gaveUp(ended, waitingFor error) error {
	if waitingFor == nil || !errors.Is(ended, context.DeadlineExceeded) {
		return ended
	}
	return timedOut{waitingFor}
}

type timedOut struct{ error }

func (t timedOut) Unwrap() []error { return []error{t.error, context.DeadlineExceeded} }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// quiet keeps client-go's log, which only repeats the errors that it returns, off the user's terminal.
func quiet(ctx context.Context) context.Context { return logr.NewContext(ctx, logr.Discard()) }
