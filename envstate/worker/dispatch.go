package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/lib/environments"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/galley/galley/envstate/internal/backend"
	"github.com/galley/galley/envstate/internal/docker"
)

// leaseTime is how long the queue keeps an item for a worker that has gone quiet.
const leaseTime = 5 * time.Minute

type dispatcher struct {
	client           anthropic.Client
	environment, key string
	sandboxes        *docker.Sandboxes
	sandboxEnv       map[string]string
	log              *slog.Logger
}

// item is a claimed piece of work.
type item struct{ id, session, secret string }

func (it item) redact(text string) string {
	return backend.Redact(text, map[string]string{"secret": it.secret, "token": sessionsToken(it.secret)})
}

func dispatch(ctx context.Context, client anthropic.Client, options Options, health *health) error {
	d := &dispatcher{
		client: client, environment: os.Getenv(backend.EnvEnvironmentID), key: os.Getenv(backend.EnvKey), log: health.log,
	}
	if err := json.Unmarshal([]byte(cmp.Or(os.Getenv(docker.EnvSandbox), "{}")), &d.sandboxEnv); err != nil {
		return fmt.Errorf("%s must be a JSON object of strings", docker.EnvSandbox)
	}
	name := cmp.Or(options.Name, "galley-worker-"+d.environment)
	var err error
	d.sandboxes, err = docker.OpenSandboxes(ctx, docker.SandboxSpec{
		Worker: name, Image: os.Getenv(backend.EnvToolID), Binary: options.Binary, Network: options.Network,
		Size: backend.Size{CPUMilli: options.CPUMilli, MemoryMB: options.MemoryMB},
	})
	if err != nil {
		return err
	}
	defer d.sandboxes.Close()
	inherited, err := d.sandboxes.Inherited(ctx)
	if err != nil {
		return err
	}

	var sessions sync.WaitGroup
	defer sessions.Wait()
	slots := newSlots(cmp.Or(options.MaxSessions, DefaultMaxSessions))
	serve := func(work func()) {
		slots.take()
		sessions.Go(func() {
			defer slots.free()
			work()
		})
	}
	for _, id := range inherited {
		serve(func() { d.adopt(ctx, id) })
	}
	if slots.full() { // no poll will show it, but the worker is at work
		health.set(backend.Ready, "")
	}

	poller := environments.NewWorkPoller(ctx, client, environments.WorkPollerOptions{
		EnvironmentID: d.environment, EnvironmentKey: d.key, WorkerID: name, AutoStop: param.NewOpt(false), Logger: d.log,
	})
	defer poller.Close()
	// Polling claims an item, so it waits for room.
	for slots.wait(ctx) && poller.Next() {
		work := poller.Current()
		it := item{id: work.ID, session: work.Data.ID, secret: work.Secret}
		if work.Data.Type == "session" {
			serve(func() { d.start(ctx, it) })
		} else { // such as a health check
			d.stop(ctx, it)
		}
	}
	if err := poller.Err(); err != nil {
		return health.fail(err) // at once, though the sessions in hand may go on for long
	}
	return nil
}

func (d *dispatcher) start(ctx context.Context, it item) {
	env := map[string]string{}
	for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"} { // a sandbox reaches the queue as we do
		if value := cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))); value != "" {
			env[name] = value
		}
	}
	maps.Copy(env, d.sandboxEnv)
	maps.Copy(env, map[string]string{
		backend.EnvEnvironmentID: d.environment, backend.EnvBaseURL: baseURL(),
		envWorkID: it.id, envSessionID: it.session, envWorkSecret: it.secret,
	})
	if sessionsToken(it.secret) == "" {
		env[backend.EnvKey] = d.key
	}
	// A start that is cut short could land after the clean-up that should remove it.
	starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	id, err := d.sandboxes.Start(starting, it.session, it.id, env)
	if err != nil {
		d.log.Error("cannot start a sandbox", "session_id", it.session, "error", err)
		d.stop(ctx, it)
		return
	}
	d.log.Info("sandbox started", "session_id", it.session, "container", id)
	d.watch(ctx, id, it)
}

// adopt takes over a sandbox from a worker that died. The sandbox keeps its own lease, so its session never notices.
func (d *dispatcher) adopt(ctx context.Context, id string) {
	env, err := d.sandboxes.Env(ctx, id)
	if err != nil {
		d.log.Error("cannot adopt a sandbox", "container", id, "error", err)
		return
	}
	d.log.Info("sandbox adopted", "session_id", env[envSessionID], "container", id)
	d.watch(ctx, id, item{id: env[envWorkID], session: env[envSessionID], secret: env[envWorkSecret]})
}

// watch removes a sandbox when it ends, and stops its item if it may not have done so itself.
func (d *dispatcher) watch(ctx context.Context, id string, it item) {
	log := d.log.With("session_id", it.session, "container", id)
	ending, err := d.sandboxes.Wait(ctx, id)
	for ; err != nil; ending, err = d.sandboxes.Wait(ctx, id) { // the engine may be restarting
		log.Warn("cannot watch the sandbox", "error", err)
		select {
		case <-time.After(5 * time.Second):
		case <-ctx.Done():
			return // the next worker inherits it
		}
	}
	if ending.Fault == "" {
		log.Info("sandbox ended")
	} else {
		log.Error("sandbox failed", "error", it.redact(ending.Fault))
		if time.Since(ending.Time) < leaseTime { // any later, another worker may have the item
			d.stop(ctx, it)
		}
	}
	if err := d.sandboxes.Remove(context.WithoutCancel(ctx), id); err != nil {
		log.Error("cannot remove the sandbox", "error", err)
	}
}

// stop ends an item as the SDK's poller would: by force with the item's own token, and if that is refused, when
// another worker may have the item, gently with the environment key.
func (d *dispatcher) stop(ctx context.Context, it item) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	send := func(credential string, force bool) error {
		_, err := d.client.Beta.Environments.Work.Stop(ctx, it.id, anthropic.BetaEnvironmentWorkStopParams{
			EnvironmentID:                 d.environment,
			BetaSelfHostedWorkStopRequest: anthropic.BetaSelfHostedWorkStopRequestParam{Force: param.NewOpt(force)},
		}, option.WithAuthToken(credential), option.WithResponseBodyInto(new([]byte)))
		return err
	}
	err := send(cmp.Or(sessionsToken(it.secret), d.key), true)
	if hasStatus(err, http.StatusUnauthorized) {
		err = send(d.key, false)
	}
	if err != nil && !hasStatus(err, http.StatusConflict) { // which means that it has stopped
		d.log.Error("cannot stop the work", "work_id", it.id, "error", it.redact(err.Error()))
	}
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*anthropic.Error](err)
	return ok && refusal.StatusCode == status
}
