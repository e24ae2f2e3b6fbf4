// Package daemon serves the gate on two Unix sockets.
//
// The boundary is two tables, in agent_routes.go and reviewer_routes.go. Each socket serves its
// own table and nothing else, and hands its handlers only the gate handle that the caller proved.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"agentapprovals/daemon/api"
	"agentapprovals/export"
	"agentapprovals/gate"
	"agentapprovals/store"
)

const (
	maxHeaderBytes = 4 << 10
	// ioTimeout is how long a peer may take to send a request or to read an answer.
	ioTimeout   = 10 * time.Second
	idleTimeout = 2 * time.Minute
	// stopGrace is how long answers get to leave once claimed work is finished.
	stopGrace = 2 * time.Second
)

// Daemon is the gate with its store and settings.
type Daemon struct {
	layout    api.Layout
	log       *slog.Logger
	store     *store.Store
	gate      *gate.Gate
	settings  atomic.Pointer[settings]
	refusals  *refusals
	upstreams upstreams
}

// Open takes the state folder and recovers from whatever ended the last run.
func Open(layout api.Layout, log *slog.Logger) (*Daemon, error) {
	d := &Daemon{layout: layout, log: log}
	if err := prepareFolders(layout); err != nil {
		return nil, err
	}
	s, err := loadPrivateSettings(layout)
	if err != nil {
		return nil, err
	}
	if d.store, err = store.Open(layout.State); err != nil {
		return nil, err
	}
	d.upstreams.layout = layout
	s.connect(&d.upstreams)
	d.settings.Store(s)
	if err = export.Folder(layout.Exports()).ShareWith(s.policy.Owner); err == nil {
		d.gate, err = gate.Open(d.store, s.policy, log)
	}
	if err != nil {
		return nil, errors.Join(err, d.store.Close())
	}
	d.upstreams.gate = d.gate
	d.gate.CheckGrants()
	d.refusals = &refusals{log: log, note: d.gate.Note}
	return d, nil
}

// Reload puts the config file in force. If it is bad, the old settings stay.
func (d *Daemon) Reload() error {
	s, err := loadPrivateSettings(d.layout)
	if err != nil {
		return err
	}
	if err := export.Folder(d.layout.Exports()).ShareWith(s.policy.Owner); err != nil {
		return err
	}
	s.connect(&d.upstreams)
	d.settings.Store(s)
	d.gate.Configure(s.policy)
	return nil
}

// Probe tests that the store can still be read and that its writer is not stuck.
func (d *Daemon) Probe() error {
	return d.store.Update(gate.UseReserve, func(tx gate.Tx) error {
		_, err := tx.Expirable(1)
		return err
	})
}

// Serve answers on both sockets until ctx ends. It then claims nothing more, goes on answering until
// claimed work is finished, releases waiters and closes the daemon.
func (d *Daemon) Serve(ctx context.Context, agent, reviewer *net.UnixListener) error {
	limiter := &connLimiter{hasAgent: d.gate.HasAgent, byUID: map[int64][]*peer{}}
	agents, reviewers := d.server(d.agentHandler()), d.server(d.reviewerHandler())

	// This compiles the upstreams' last lists, so that the first agent to ask does not wait for that.
	var warming sync.WaitGroup
	warming.Go(func() { d.settings.Load().upstreamWarnings() })

	failed := make(chan error, 2)
	go func() { failed <- agents.Serve(listener{agent, limiter.admit}) }()
	go func() { failed <- reviewers.Serve(listener{reviewer, d.newReviewerAuth().admit}) }()
	var err error
	select {
	case <-ctx.Done():
	case err = <-failed:
		err = fmt.Errorf("cannot accept connections: %w", err)
	}

	// A call may run for hours, and until it ends the owner must be able to follow and cancel it.
	d.gate.Drain()

	// The sockets close before the gate, so that a released waiter comes back to the next daemon, not to this one.
	grace, endGrace := context.WithCancel(context.Background())
	defer endGrace()
	var servers sync.WaitGroup
	for _, server := range []*http.Server{agents, reviewers} {
		closed := make(chan struct{})
		server.RegisterOnShutdown(func() { close(closed) })
		// Close cuts off a stream, which could otherwise keep its upstream, and so the daemon, from ending.
		servers.Go(func() { _, _ = server.Shutdown(grace), server.Close() })
		<-closed
	}
	warming.Wait()
	d.gate.Close()
	time.AfterFunc(stopGrace, endGrace)
	servers.Wait()
	d.upstreams.close()
	return errors.Join(err, d.store.Close())
}

func (d *Daemon) server(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:                      handler,
		ConnState:                    trackState,
		ConnContext:                  withPeer,
		MaxHeaderBytes:               maxHeaderBytes,
		ReadHeaderTimeout:            ioTimeout,
		IdleTimeout:                  idleTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     slog.NewLogLogger(d.log.Handler(), slog.LevelError),
	}
}

func self() uint32 { return uint32(os.Geteuid()) }
