package fake

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/galley/galley/providers/internal/cloudtest"
)

// router runs processes. An exec's id and each stream's offset make its calls safe to repeat.
type router struct {
	pb.UnimplementedTaskCommandRouterServer
	service      *cloudtest.Service
	life         context.Context
	shuttingDown *atomic.Bool
	execs        sync.Map // *exec, by id
}

type exec struct {
	stdout, stderr stream
	done           chan struct{}
	code           int32

	mu      sync.Mutex
	stdin   io.WriteCloser
	written uint64
}

var (
	errNoTask       = status.Error(codes.NotFound, "Task not found")
	errShuttingDown = status.Error(codes.FailedPrecondition, "Modal Sandbox is shutting down.")
)

func (r *router) machine(task string) (cloudtest.Machine, error) {
	if sb := r.service.Find(task); sb != nil {
		if machine := sb.Machine(); machine != nil {
			return machine, nil
		}
	}
	return nil, errNoTask
}

func (r *router) exec(task, id string) (*exec, error) {
	stored, ok := r.execs.Load(id)
	if _, err := r.machine(task); err != nil || !ok {
		return nil, errNoTask
	}
	return stored.(*exec), nil
}

func (r *router) TaskExecStart(_ context.Context, request *pb.TaskExecStartRequest) (*pb.TaskExecStartResponse, error) {
	if r.shuttingDown.Load() {
		return nil, errShuttingDown
	}
	machine, err := r.machine(request.GetTaskId())
	if err != nil {
		return nil, err
	}
	input, stdin := io.Pipe()
	e := &exec{stdin: stdin, done: make(chan struct{})}
	e.stdout.changed.L, e.stderr.changed.L = new(sync.Mutex), new(sync.Mutex)
	if _, repeated := r.execs.LoadOrStore(request.GetExecId(), e); !repeated {
		go func() {
			code, err := machine.Run(r.life, cloudtest.Process{
				Argv: request.GetCommandArgs(), Dir: request.GetWorkdir(), Stdin: input, Stdout: &e.stdout, Stderr: &e.stderr,
			})
			if e.code = int32(code); err != nil {
				e.code = 137
			}
			input.Close()
			e.stdout.end()
			e.stderr.end()
			close(e.done)
		}()
	}
	return &pb.TaskExecStartResponse{}, nil
}

func (r *router) TaskExecStdinWrite(_ context.Context, request *pb.TaskExecStdinWriteRequest,
) (*pb.TaskExecStdinWriteResponse, error) {
	if r.shuttingDown.Load() {
		return nil, errShuttingDown
	}
	e, err := r.exec(request.GetTaskId(), request.GetExecId())
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if data := request.GetData(); request.GetOffset() == e.written && len(data) > 0 {
		if _, err := e.stdin.Write(data); err != nil {
			return nil, status.Error(codes.FailedPrecondition, "The process has closed its input")
		}
		e.written += uint64(len(data))
	}
	if request.GetEof() {
		e.stdin.Close()
	}
	return &pb.TaskExecStdinWriteResponse{}, nil
}

func (r *router) TaskExecStdioRead(request *pb.TaskExecStdioReadRequest, to grpc.ServerStreamingServer[pb.TaskExecStdioReadResponse],
) error {
	fault := r.service.Arrive(cloudtest.Output)
	e, err := r.exec(request.GetTaskId(), request.GetExecId())
	if err != nil {
		return err
	}
	from := &e.stdout
	if request.GetFileDescriptor() == pb.TaskExecStdioFileDescriptor_TASK_EXEC_STDIO_FILE_DESCRIPTOR_STDERR {
		from = &e.stderr
	}
	for offset := int(request.GetOffset()); ; {
		data := from.next(offset)
		if len(data) == 0 {
			return nil
		}
		if err := to.Send(pb.TaskExecStdioReadResponse_builder{Data: data}.Build()); err != nil {
			return err
		}
		if offset += len(data); fault == cloudtest.LoseReply {
			return errDropped
		}
	}
}

func (r *router) TaskExecWait(_ context.Context, request *pb.TaskExecWaitRequest) (*pb.TaskExecWaitResponse, error) {
	e, err := r.exec(request.GetTaskId(), request.GetExecId())
	if err != nil {
		return nil, err
	}
	<-e.done
	return pb.TaskExecWaitResponse_builder{Code: &e.code}.Build(), nil
}

func (r *router) TaskSetNetworkAccess(_ context.Context, request *pb.TaskSetNetworkAccessRequest,
) (*pb.TaskSetNetworkAccessResponse, error) {
	if _, err := r.machine(request.GetTaskId()); err != nil {
		return nil, err
	}
	made := r.service.Find(request.GetTaskId()).Request.(*Request)
	if made.GetNetworkAccess().GetNetworkAccessType() != pb.NetworkAccess_ALLOWLIST {
		return nil, status.Error(codes.FailedPrecondition, "The sandbox was not made with an allowlist")
	}
	made.SetNetworkAccess(request.GetNetworkAccess())
	return &pb.TaskSetNetworkAccessResponse{}, nil
}

// stream keeps a process's output, so that a reader can come back for it.
type stream struct {
	changed sync.Cond
	data    []byte
	ended   bool
}

// Write drops what a process prints past the most that any test reads.
func (s *stream) Write(p []byte) (int, error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	if len(s.data) < 64<<20 {
		s.data = append(s.data, p...)
	}
	s.changed.Broadcast()
	return len(p), nil
}

func (s *stream) end() {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	s.ended = true
	s.changed.Broadcast()
}

// next waits for the data after offset, and returns none at the end.
func (s *stream) next(offset int) []byte {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for offset == len(s.data) && !s.ended {
		s.changed.Wait()
	}
	return s.data[offset:min(len(s.data), offset+256<<10)]
}
