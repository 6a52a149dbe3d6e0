package scheduler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galley/galley/engine/internal/attempt"
	"github.com/galley/galley/engine/internal/gateway"
	"github.com/galley/galley/engine/internal/pool"
	"github.com/galley/galley/engine/internal/runfolder"
	"github.com/galley/galley/engine/results"
	"github.com/galley/galley/providers"
)

// run is one of a scheduler's runs: its folder, and whether it goes on.
type run struct {
	Checked
	link   *link
	folder *runfolder.Folder
	pool   *pool.Pool
	runner *attempt.Runner
	// hasPatches is true if the run is to have a predictions file.
	hasPatches bool

	// ctx is its attempts', and cancel ends those that are running.
	ctx    context.Context
	cancel context.CancelFunc
	outage streak
	// amongOthers is true if its end would otherwise go unseen until theirs.
	amongOthers bool
	// stopped is true once no more attempts start. halted is true if that is the gateway's doing.
	stopped, halted atomic.Bool

	mu sync.Mutex
	// err is the first that an attempt ended it with.
	err error
}

// open makes the folder ready, and returns every attempt that has no result to keep. It takes the tasks out of Ready, so
// that a long run holds only those of the attempts to come.
func (r *run) open(ctx context.Context) (jobs []job, _ *results.Summary, err error) {
	ready, o := r.Ready, r.Ready.Options
	r.pool = pool.New(pool.Options{
		Provider: r.link.provider, Info: ready.Info, RunID: o.RunID, Shared: r.link.pools, Keep: o.KeepEnvironment, Events: r.Events,
	})
	r.runner = &attempt.Runner{
		Agent: ready.Agent, Job: ready.Job, Pool: r.pool, Gateway: ready.Gateway, Images: ready.Images, Secrets: r.Secrets, Events: r.Events,
		MaxRetries: o.MaxRetries, KeepWork: o.KeepWork,
	}
	if o.Reuse != "" {
		r.folder, ready.Earlier = ready.Earlier, nil
		err = r.takeOver(ctx)
	} else {
		r.folder, err = create(ready, r.pool.Owner, r.Secrets)
	}
	if err == nil {
		err = r.folder.OpenEvents()
	}
	if err != nil {
		return nil, nil, err
	}
	r.Events.RecordIn(r.folder.Record)
	summary, err := results.Summarize(r.folder.Dir)
	if err != nil {
		return nil, nil, err
	}
	jobs = r.jobs(ctx, summary)
	ready.Gateway.Spend(spentOn(r.folder.Run, summary))
	ready.DropTasks()
	return jobs, summary, nil
}

func (r *run) jobs(ctx context.Context, summary *results.Summary) (jobs []job) {
	places := map[string]int{}
	for i, task := range r.folder.Run.Tasks {
		places[task.ID] = i
	}
	for _, t := range r.Ready.Tasks {
		before := len(jobs)
		r.hasPatches = r.hasPatches || t.ByPatch
		for number := 1; number <= summary.K; number++ {
			earlier := summary.Attempts[places[t.ID]*summary.K+number-1]
			j := job{Attempt: attempt.New(t, r.folder.Files(t.Task, number), earlier), run: r, place: places[t.ID]}
			if j.Next == attempt.Nothing || j.Next == attempt.Turn && r.runner.Agent == nil {
				continue
			} else if earlier.Status == results.Errored {
				j.pass = 1
			}
			jobs = append(jobs, j)
		}
		if images, ok := r.link.provider.(providers.ImageKeeper); ok && len(jobs) == before {
			images.HoldImages(ctx, t.Specs(nil)...)() // so that a resume may free the images of the tasks that are done
		}
	}
	return jobs
}

// spentOn is what counts against the cap of a run that begins or resumes. A regrade pays only for its own judging.
func spentOn(run results.Run, summary *results.Summary) (spent results.Usage) {
	if run.Settings.Regrade == nil {
		spent = summary.Usage
		spent.Add(summary.JudgeUsage)
		return spent
	}
	for _, a := range summary.Attempts {
		if slices.Contains(run.Settings.Regrade, a.Task) {
			spent.Add(a.JudgeUsage)
		}
	}
	return spent
}

func (r *run) begin(ctx context.Context, width int, amongOthers bool) {
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.outage.limit, r.amongOthers = max(width, 4), amongOthers
}

// attempt runs a, unless the run has stopped.
func (r *run) attempt(a *attempt.Attempt) {
	if err := r.runner.Gateway.Halted(); err != nil {
		r.halt(err)
	} else if err := r.pool.Gone(); err != nil {
		r.fail(err)
	} else if err := r.outage.holdsBack(); err != nil {
		r.stop(err)
	}
	if r.stopped.Load() {
		return
	}
	began := time.Now()
	fault, err := r.runner.Run(r.ctx, a)
	if fault != nil && errors.Is(fault, gateway.ErrCap) {
		r.halt(fault)
	}
	r.outage.note(fault, began)
	if err != nil {
		r.fail(err)
	}
}

// stop lets the attempts that are running finish.
func (r *run) stop(why error) {
	if !r.stopped.Swap(true) && r.amongOthers && r.ctx.Err() == nil && !errors.Is(why, gateway.ErrCap) {
		r.Events.Warn(why.Error())
	}
}

func (r *run) halt(why error) {
	r.halted.Store(true)
	r.stop(why)
}

// fail ends the attempts that are running too.
func (r *run) fail(err error) {
	r.mu.Lock()
	r.err = cmp.Or(r.err, err)
	r.mu.Unlock()
	r.stop(err)
	r.cancel()
}

// finish stores the summary, once no attempt is running.
func (r *run) finish(ctx context.Context) (*results.Summary, error) {
	err := cmp.Or(ctx.Err(), r.err)
	if r.halted.Load() { // asked anew, for the last figure of what was spent
		err = cmp.Or(err, r.runner.Gateway.Halted())
	}
	err = cmp.Or(err, r.outage.ended)
	summary, readErr := results.Summarize(r.folder.Dir)
	if readErr != nil {
		return nil, errors.Join(err, readErr)
	}
	if settings := r.folder.Run.Settings; err == nil && settings.Regrade != nil { // it is now a run like any other
		settings.Regrade = nil
		err = r.folder.SaveRun()
	}
	err = cmp.Or(err, r.folder.SaveSummary(summary))
	if r.hasPatches {
		err = cmp.Or(err, r.folder.SavePredictions())
	}
	ended := results.Event{Kind: results.EventEnded}
	if err != nil {
		ended.Message = cmp.Or(context.Cause(ctx), err).Error()
	}
	r.Events.Send(ended)
	return summary, cmp.Or(err, r.Events.Err())
}
