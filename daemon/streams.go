package daemon

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"agentapprovals/gate"
)

// uploadRoute has a body that is streamed, and so has no limit but the agent's quota.
const uploadRoute = "POST /v1/attachments"

func (a *agent) upload(r *request) (any, error) {
	if r.ContentLength < 0 {
		return nil, gate.Errorf(gate.CodeInvalid, "an upload must state its Content-Length")
	}
	return a.proposer.Upload(uploadBody{r}, r.ContentLength)
}

// uploadBody gives the peer ioTimeout for each part of the body.
type uploadBody struct{ *request }

func (b uploadBody) Read(into []byte) (int, error) {
	if err := http.NewResponseController(b.w).SetReadDeadline(time.Now().Add(ioTimeout)); err != nil {
		return 0, err
	}
	n, err := b.Body.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = gate.Errorf(gate.CodeInvalid, "cannot read the upload: %v", err)
	}
	return n, err
}

// download is an answer that is streamed. Its stated size lets the client tell a copy that was cut short.
type download struct {
	content     io.ReadCloser
	size        int64
	contentType string
}

func (d download) send(w http.ResponseWriter) {
	defer d.content.Close()
	w.Header().Set("Content-Type", d.contentType)
	w.Header().Set("Content-Length", strconv.FormatInt(d.size, 10))
	_, _ = io.Copy(w, d.content)
}

func (o owner) attachment(r *request) (any, error) {
	content, err := o.reviewer.Attachment(r.PathValue("digest"))
	if err != nil {
		return nil, err
	}
	return download{io.NopCloser(content), content.Size(), "application/octet-stream"}, nil
}

func (o owner) backup(*request) (any, error) {
	f, err := o.daemon.store.Backup()
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return download{f, info.Size(), "application/vnd.sqlite3"}, nil
}
