package container_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/galley/galley/engine/plan"
	"github.com/galley/galley/providers"
	"github.com/galley/galley/providers/docker"
	"github.com/galley/galley/providers/docker/daemon"
	"github.com/galley/galley/providers/internal/container"
	"github.com/galley/galley/providers/internal/shell"
	"github.com/galley/galley/providers/providertest"
	"github.com/galley/galley/testdata/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

// oneUser is a provider of Docker containers whose every process starts as the same user.
type oneUser struct {
	providers.Provider
	daemon *daemon.Daemon
	user   string
}

func openOneUser(t *testing.T, user string) *oneUser {
	testenv.Docker(t)
	inner, err := docker.Driver.Open(t.Context(), nil)
	require.NoError(t, err)
	d, err := daemon.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { d.Close() })
	return &oneUser{inner, d, user}
}

func (p *oneUser) Start(ctx context.Context, spec providers.Spec) (providers.Sandbox, error) {
	bare, err := p.Provider.Start(ctx, providers.Spec{
		Plan: plan.Plan{Source: spec.Plan.Source, Resources: spec.Plan.Resources}, Labels: spec.Labels,
	})
	if err != nil {
		return nil, err
	}
	sb, err := container.Open(ctx, container.SwitchUser(oneUserContainer{p, bare.ID()}), spec)
	if err != nil {
		return nil, errors.Join(err, bare.Close(context.WithoutCancel(ctx)))
	}
	return sb, nil
}

type oneUserContainer struct {
	*oneUser
	id string
}

func (c oneUserContainer) ID() string                       { return c.id }
func (c oneUserContainer) Delete(ctx context.Context) error { return c.Remove(ctx, c.id) }

func (c oneUserContainer) Run(ctx context.Context, p shell.Process) (int, error) {
	code, err := c.run(ctx, p)
	if err != nil || code > 125 {
		if found, gone := c.daemon.ContainerInspect(ctx, c.id); ctx.Err() == nil && (gone != nil || !found.State.Running) {
			return 0, plan.Faultf(plan.FaultSandboxLost, "the container is gone")
		}
	}
	return code, err
}

func (c oneUserContainer) run(ctx context.Context, p shell.Process) (int, error) {
	if p.User != "" {
		return 0, errors.New("the service has no users")
	}
	created, err := c.daemon.ContainerExecCreate(ctx, c.id, api.ExecOptions{
		Cmd: p.Argv, User: c.user, AttachStdin: p.Stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return 0, err
	}
	conn, err := c.daemon.ContainerExecAttach(ctx, created.ID, api.ExecAttachOptions{})
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	if p.Stdin != nil {
		go func() {
			_, _ = io.Copy(conn.Conn, p.Stdin)
			_ = conn.CloseWrite()
		}()
	}
	if _, err := stdcopy.StdCopy(p.Stdout, p.Stderr, conn.Reader); err != nil {
		return 0, err
	}
	for ; ; time.Sleep(5 * time.Millisecond) {
		if exec, err := c.daemon.ContainerExecInspect(ctx, created.ID); err != nil || !exec.Running {
			return exec.ExitCode, err
		}
	}
}

func eachImage(t *testing.T, test func(t *testing.T, source plan.Source)) {
	for _, image := range []string{testenv.Busybox, testenv.Debian} {
		t.Run(image, func(t *testing.T) {
			t.Parallel()
			test(t, plan.Source{Image: image})
		})
	}
}

func TestSwitchUserPassesTheSuite(t *testing.T) {
	eachImage(t, func(t *testing.T, source plan.Source) {
		p := openOneUser(t, "")
		open := func(context.Context, plan.Params) (providers.Provider, error) { return p, nil }
		providertest.Run(t, providertest.Config{Driver: providers.Driver{ID: "docker", Open: open}, Source: source})
	})
}

func TestSwitchUser(t *testing.T) {
	eachImage(t, func(t *testing.T, source plan.Source) {
		sb, err := openOneUser(t, "").Start(t.Context(), providers.Spec{Plan: plan.Plan{Source: source, Workdir: "/tmp"}})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, sb.Close(context.Background())) })
		_, err = sb.Exec(t.Context(), providers.Command{Script: `
			printf 'ann:x:4821:4822:Ann A:/home/a b:/no/shell' >>/etc/passwd
			printf 'annex:x:4830:anne\ncrew:x:4823:bob,ann\n' >>/etc/group`})
		require.NoError(t, err)

		for user, want := range map[string]string{
			"ann":       "4821 4822 4823 /home/a b",
			"4821":      "4821 4822 4823 /home/a b",
			"4821:4822": "4821 4822 4823 /home/a b",
			"ann:annex": "4821 4830 /home/a b",
			"root":      "0 0 /root",
			"5000":      "5000 0 /",
			"5000:5001": "5000 5001 /",
		} {
			var out bytes.Buffer
			exit, err := sb.Exec(t.Context(), providers.Command{
				User: user, Stdin: strings.NewReader("input"), Stdout: &out,
				Script: `echo $(id -u) $(id -G) "$HOME"; echo "$PWD $PATH" >/dev/stderr; cat; exit 125`,
			})
			require.NoError(t, err, user)
			assert.Equal(t, providers.Exit{Code: 125}, exit, user)
			assert.Equal(t, want+"\n/tmp /usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\ninput", out.String(), user)
		}
		for user, want := range map[string]string{
			"an": "the image has no user an", "*": "the image has no user *", "ann:none": "the image has no group none",
		} {
			_, err := sb.Exec(t.Context(), providers.Command{User: user, Script: ":"})
			require.EqualError(t, err, want)
		}
	})
}

func TestSwitchUserNeedsRoot(t *testing.T) {
	_, err := openOneUser(t, "4821:4822").Start(t.Context(), providers.Spec{
		Plan: plan.Plan{Source: plan.Source{Image: testenv.Busybox}},
	})
	var own *container.NotRootError
	require.ErrorAs(t, err, &own)
	assert.Equal(t, &container.NotRootError{UID: 4821, GID: 4822}, own)
	assert.Equal(t, plan.FaultImage, plan.AsFault(err, plan.FaultInternal).Kind)
}
