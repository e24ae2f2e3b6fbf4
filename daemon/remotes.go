package daemon

import (
	"bufio"
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/gate"
	"agentapprovals/gate/plan"
)

// streamRoute calls a tool by the upstream's own name for it. The body is the arguments on one line, and then the input.
const streamRoute = "POST /v1/upstreams/{name}/streams/{tool}"

func (a *agent) remotes(*request) (any, error) {
	var out api.Remotes
	for _, name := range slices.Sorted(maps.Keys(a.settings.Upstreams)) {
		if address := a.settings.Upstreams[name].Git; address != "" {
			out.Remotes = append(out.Remotes, api.Remote{Name: name, Git: address})
		}
	}
	return out, nil
}

func (a *agent) callStream(r *request) (any, error) {
	// The answer may leave before the body has ended, and the connection is of no use after that.
	control := http.NewResponseController(r.w)
	r.err = control.EnableFullDuplex()
	r.w.Header().Set("Connection", "close")
	return a.onUpstream(r, func(u *plan.Upstream) (any, error) {
		tool := r.PathValue("tool")
		if u.Preparer == nil {
			return nil, gate.Errorf(gate.CodeInvalid, "upstream %s is not a git upstream", u.Name)
		} else if u.Mode(tool) == plan.ModeDeny {
			return nil, gate.Errorf(gate.CodeInvalid, "the owner's config denies %s on upstream %s", tool, u.Name)
		}
		ctx := a.boundStream(r, u, control)
		input := bufio.NewReader(r.Body)
		arguments, err := readArguments(input)
		if err != nil {
			return nil, err
		}
		if u.Mode(tool) == plan.ModeRead {
			if err := a.admitRead(u, tool, arguments); err != nil {
				return nil, err
			}
			stream, err := u.Open(ctx, tool, arguments)
			return duplex{stream, input}, err
		}
		s, err := u.Call(ctx, tool, arguments)
		if err != nil {
			return nil, err
		}
		s.Input, r.Request = input, r.WithContext(ctx)
		return a.proposePlan(r, u, s)
	})
}

// boundStream ends a request's reads and writes after call_timeout, or with the agent's token. There is no
// shorter limit on a pause, since the sender may be hard at work, and the request holds only its agent's slot.
func (a *agent) boundStream(r *request, u *plan.Upstream, control *http.ResponseController) context.Context {
	ctx, cancel := context.WithCancelCause(r.Context())
	// The request's own context also ends when a read is interrupted, after which the answer must still be written.
	bound, endCall := u.CallContext(context.Background())
	bound, endValid := a.proposer.WhileValid(bound)
	stop := context.AfterFunc(bound, func() {
		cancel(context.Cause(bound))
		_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now())
	})
	release := a.release
	a.release = func() {
		stop()
		endValid()
		endCall()
		// The server would wait for an unread body, and with no limit.
		_ = control.SetReadDeadline(time.Now().Add(refusalTimeout))
		release()
	}
	return ctx
}

func readArguments(body *bufio.Reader) (line []byte, err error) {
	for more := true; more && err == nil; {
		var part []byte
		if part, more, err = body.ReadLine(); err != nil {
			return nil, gate.Errorf(gate.CodeInvalid, "cannot read the request: %v", err)
		}
		line = append(line, part...)
		err = plan.CheckSize(line)
	}
	return line, err
}

// duplex is an answer that flows while the request's body still does.
type duplex struct {
	stream plan.Stream
	input  io.Reader
}

func (d duplex) send(w http.ResponseWriter) {
	control := http.NewResponseController(w)
	w.Header().Set("Content-Type", "application/octet-stream")
	var input sync.WaitGroup
	input.Go(func() {
		_, _ = io.Copy(d.stream, d.input)
		_ = d.stream.CloseWrite()
	})
	// Either side learns of a failure from the protocol that they speak.
	for buffer, err := make([]byte, 64<<10), error(nil); control.Flush() == nil && err == nil; {
		var n int
		n, err = d.stream.Read(buffer)
		_, _ = w.Write(buffer[:n])
	}
	_, _ = d.stream.Close(), control.SetReadDeadline(time.Now())
	input.Wait()
}
