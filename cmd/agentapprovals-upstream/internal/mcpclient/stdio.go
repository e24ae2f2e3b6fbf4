package mcpclient

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"agentapprovals/cmd/agentapprovals-upstream/internal/serve"
	"agentapprovals/export/process"
	"agentapprovals/export/upstream/wire"
)

const (
	// exitGrace is how long an idle server gets to exit once its input is closed.
	exitGrace = time.Second
	// cancelGrace is how long a server gets to wind up a cancelled call before it is killed.
	cancelGrace = 2 * time.Second
)

// stdio is the transport to a command.
type stdio struct {
	upstream serve.Upstream
	handle   handler
	process  *process.Tree
	// writing is held while a message is written, which blocks for as long as the server does not read.
	writing chan struct{}
	// done is closed when the server is gone and all that it wrote has been read.
	done chan struct{}

	mu      sync.Mutex
	pending map[jsonrpc.ID]chan *jsonrpc.Response
	// write is the plan's call, if one is pending.
	write *write
	// abandoned counts the other calls that we gave up on, and that the server may still be working on.
	abandoned int
}

func startStdio(u serve.Upstream, handle handler) (transport, error) {
	p, err := process.Start(u.Command)
	if err != nil && u.InUnit {
		return nil, fmt.Errorf("cannot run %s in the upstream's unit, which sees no home folders: %w", u.Command[0], err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", u.Command[0], err)
	}
	s := &stdio{
		upstream: u, handle: handle, process: p,
		writing: make(chan struct{}, 1), done: make(chan struct{}), pending: map[jsonrpc.ID]chan *jsonrpc.Response{},
	}
	go func() {
		defer close(s.done)
		var logging sync.WaitGroup
		logging.Go(func() { u.CopyToLog(p.Stderr) })
		s.receive()
		p.Stop(exitGrace)
		logging.Wait()
		if status := p.Status(); status != "" {
			u.Logf("(%s)", status)
		}
	}()
	return s, nil
}

func (s *stdio) Call(ctx context.Context, request *jsonrpc.Request) (*jsonrpc.Response, error) {
	w, responses := writeOf(ctx), make(chan *jsonrpc.Response, 1)
	err := s.send(ctx, request, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !w.claim(request.ID) {
			return false
		}
		// A subscription lasts as long as the session, and is no work in progress.
		if request.Method != "subscriptions/listen" {
			s.pending[request.ID] = responses
		}
		if w != nil {
			s.write = w
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	select {
	case response := <-responses:
		return response, nil
	case <-ctx.Done():
		s.abandon(request.ID, nil)
		return nil, ctx.Err()
	case <-s.done:
		if len(responses) > 0 {
			return <-responses, nil
		}
		return nil, &wire.Failure{Message: "it exited or hung up", SessionEnded: true}
	}
}

func (s *stdio) Notify(ctx context.Context, message jsonrpc.Message) {
	_ = s.send(ctx, message, func() bool { return true })
}

// send waits for its turn to write, and then starts writing the message unless begin says no.
func (s *stdio) send(ctx context.Context, message jsonrpc.Message, begin func() bool) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return &wire.Failure{Message: err.Error(), NotSent: true}
	}
	select {
	case s.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-s.done:
		return &wire.Failure{Message: "it exited or hung up", NotSent: true, SessionEnded: true}
	}
	if !begin() {
		<-s.writing
		return errNeverSent
	}
	go func() {
		defer func() { <-s.writing }()
		if _, err := s.process.Stdin.Write(append(line, '\n')); err != nil {
			s.process.Stop(exitGrace)
		}
	}()
	return nil
}

func (s *stdio) deliver(response *jsonrpc.Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if responses := s.remove(response.ID); responses != nil {
		responses <- response
	} else {
		s.abandoned = max(0, s.abandoned-1)
	}
}

// abandon stops waiting for a call, and fails it with err.
func (s *stdio) abandon(id jsonrpc.ID, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if responses := s.remove(id); responses != nil {
		responses <- &jsonrpc.Response{ID: id, Error: err}
		s.abandoned++
	}
}

// remove needs s.mu to be held.
func (s *stdio) remove(id jsonrpc.ID) chan<- *jsonrpc.Response {
	responses := s.pending[id]
	delete(s.pending, id)
	if s.isWrite(id) {
		s.write = nil
	}
	return responses
}

func (s *stdio) isWrite(id jsonrpc.ID) bool { return s.write != nil && *s.write.id.Load() == id }

func (s *stdio) CancelGrace() time.Duration { return cancelGrace }

func (s *stdio) Done() <-chan struct{} { return s.done }

func (s *stdio) Kill() bool {
	s.process.Stop(0)
	<-s.done
	return true
}

// Close kills a server that has a call in flight at once, so that the next daemon can count on its being gone.
func (s *stdio) Close() {
	s.process.Stdin.Close()
	s.mu.Lock()
	idle := len(s.pending) == 0
	s.mu.Unlock()
	if idle {
		s.process.Stop(exitGrace)
	}
	s.Kill()
}
