package daemon

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"agentapprovals/gate"
)

const (
	// maxRefusing is how many refused peers get an explanation at once. The rest are just disconnected.
	maxRefusing    = 32
	refusalTimeout = time.Second
)

// reviewerAuth guards the reviewer socket: nobody but the owner reaches the HTTP parser.
type reviewerAuth struct {
	*Daemon
	explaining chan struct{}
}

func (d *Daemon) newReviewerAuth() reviewerAuth {
	return reviewerAuth{d, make(chan struct{}, maxRefusing)}
}

func (o reviewerAuth) admit(p *peer) bool {
	_, err := o.gate.Reviewer(p.uid)
	if err == nil {
		return true
	}
	select {
	case o.explaining <- struct{}{}:
		go func() {
			o.refusals.record(caller{uid: p.uid}, "connection to the reviewer socket", gate.Refusal(err))
			refuseConn(p, gate.Refusal(err))
			<-o.explaining
		}()
	default:
		p.Close()
	}
	return false
}

// refuseConn sends a refusal. What the peer wrote is thrown away unparsed; it is read only because
// a client takes an answer that comes before its request, or a close during it, for a fault.
func refuseConn(p *peer, refusal *gate.Error) {
	defer p.Close()
	if p.SetDeadline(time.Now().Add(refusalTimeout)) != nil {
		return
	}
	if _, err := p.Read(make([]byte, 1)); err != nil {
		return
	}
	body := encode(refusal)
	response := http.Response{
		StatusCode: http.StatusForbidden, ProtoMajor: 1, ProtoMinor: 1, Close: true, Header: http.Header{"Content-Type": {"application/json"}},
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
	if response.Write(p) == nil && p.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, p)
	}
}
