package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"agentapprovals/cmd/agentapprovalsd/internal/service"
	"agentapprovals/daemon"
	"agentapprovals/daemon/api"
	"agentapprovals/gate/escape"
)

// softMemoryLimit makes the collector work harder in a flood, rather than let the heap double.
const softMemoryLimit = 72 << 20

func serve(layout api.Layout) (err error) {
	syscall.Umask(0o077)
	debug.SetMemoryLimit(softMemoryLimit)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)

	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{ReplaceAttr: escapeAttr}))
	var agent, reviewer *net.UnixListener
	if layout.System {
		log = slog.New(service.Journal{})
		if agent, reviewer, err = service.Sockets(); err != nil {
			return err
		}
	}
	d, err := daemon.Open(layout, log)
	if err != nil {
		return err
	}
	if !layout.System {
		if agent, err = daemon.Listen(layout.AgentSocket); err != nil {
			return err
		}
		if reviewer, err = daemon.Listen(layout.ReviewerSocket); err != nil {
			return errors.Join(err, agent.Close())
		}
	}

	go func() {
		for range reloads {
			reload(d, log)
		}
	}()
	// The watchdog outlasts ctx, since a stop may wait long for claimed work.
	alive, stopped := context.WithCancel(context.Background())
	defer stopped()
	go service.Watchdog(alive, log, d.Probe)
	defer context.AfterFunc(ctx, func() { service.Notify(log, service.Stopping) })()

	log.Info("ready", "version", api.Version, "state", layout.State)
	service.Notify(log, service.Ready)
	return d.Serve(ctx, agent, reviewer)
}

func reload(d *daemon.Daemon, log *slog.Logger) {
	service.Notify(log, service.Reloading)
	defer service.Notify(log, service.Ready)
	if err := d.Reload(); err != nil {
		log.Error("cannot reload, so the old settings stay", "error", err)
		return
	}
	log.Info("reloaded")
}

func escapeAttr(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
		attr.Value = slog.StringValue(escape.Line(attr.Value.String()))
	}
	return attr
}
