package main

import (
	"context"
	_ "embed" // for Harbor's agent
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/galley/galley/testdata/fakemodel"
)

//go:embed drive_harbor.py
var harborAgent []byte

// stepCount is how many commands the model asks for in a task. The last of them solves it.
const stepCount = 50

// instantModel answers at once, and notes when it was asked.
type instantModel struct {
	*httptest.Server
	mu    sync.Mutex
	asked []time.Time
}

func startModel() *instantModel {
	m := &instantModel{}
	m.Server = httptest.NewServer(&fakemodel.Server{Script: func(r fakemodel.Request) fakemodel.Reply {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.asked = append(m.asked, time.Now())
		switch r.Turn {
		case stepCount:
			return fakemodel.Reply{Text: "done"}
		case stepCount - 1:
			return fakemodel.Reply{Command: solveScript}
		}
		return fakemodel.Reply{Command: "true"}
	}})
	return m
}

// agent is galley's bash_agent, and its like in Harbor, on this model.
func (m *instantModel) agent() agent {
	return agent{
		galley: []string{"bash_agent", "instant", "--model-base-url", m.URL + "/v1", "--model-api-key", fakemodel.Key},
		harbor: "drive_harbor:BashAgent", harborEnv: []string{"MODEL_URL=" + m.URL + "/v1", "MODEL_KEY=" + fakemodel.Key, "PYTHONPATH=."},
	}
}

// step turns a run of one task into the mean time from one of its calls to the next.
func (m *instantModel) step(run job) job {
	return job{"a step of " + run.name, func() (cost, error) {
		_, err := run.do()
		m.mu.Lock()
		defer m.mu.Unlock()
		asked := m.asked
		if m.asked = nil; err != nil || len(asked) != stepCount+1 {
			return cost{}, errors.Join(err, fmt.Errorf("the model was asked %d times", len(asked)))
		}
		return cost{wall: asked[stepCount].Sub(asked[0]) / stepCount}, nil
	}}
}

// steps measures one step of an agent, and then whole runs of tasks that take many.
func (b *bench) steps(ctx context.Context) error {
	model := startModel()
	defer model.Close()
	floor, t, err := b.dockerTasks(ctx, 20)
	if err != nil {
		return err
	}
	defer floor.Close()
	for _, user := range []string{"root", "nobody"} {
		one, err := b.writeTasks(1, floor.image)
		if err == nil {
			err = one.setUser(user)
		}
		if err != nil {
			return err
		}
		one.agent = model.agent()
		costs, err := medians(3*b.rounds, model.step(b.runGalley(ctx, one, "docker", 1)), floor.execs(ctx, user, stepCount))
		if err != nil {
			return err
		}
		b.table.within("one step of an agent on Docker, as "+user, costs[0].milliseconds(""), costs[1].milliseconds("a bare exec"), 0.25)
	}

	t.agent = model.agent()
	costs, err := medians(b.rounds, b.runGalley(ctx, t, "docker", 8))
	if err != nil {
		return err
	}
	var peers []figure
	if b.peers != "" {
		if err := os.WriteFile(filepath.Join(b.dir, "drive_harbor.py"), harborAgent, 0o644); err != nil {
			return err
		}
		harbor := b.runHarbor(ctx, t, 8, true)
		harborCosts, err := medians(1, harbor)
		if err != nil {
			return err
		}
		peers = append(peers, harborCosts[0].seconds(harbor.name))
	}
	b.table.beats(fmt.Sprintf("20 tasks of %d steps, 8 at once", stepCount), costs[0].seconds(""), 10, peers...)
	return nil
}
