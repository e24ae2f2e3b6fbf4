package doctor

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/gate/escape"
)

const (
	reload  = "sudo systemctl daemon-reload"
	restart = "sudo systemctl restart agentapprovals"
)

func (e *checkup) units(ctx context.Context) {
	c := e.check("units", "")
	type unit struct{ name, socketFile string }
	units := []unit{
		{system.Service, ""}, {system.AgentSocket, ""},
		{system.ReviewerSocket, e.layout.ReviewerSocket}, {system.RunSocket, system.RunSocketPath},
	}
	for _, u := range system.Upstreams() {
		units = append(units, unit{name: u.Socket()})
	}
	for _, u := range units {
		p, err := system.Show(ctx, u.name)
		switch {
		case err != nil:
			c.unknown(err)
		case p["LoadState"] == "masked":
			c.fail(Broken, "sudo systemctl unmask "+u.name+" && "+e.setup(), "%s is masked", u.name)
		case p["LoadState"] != "loaded":
			c.fail(Broken, "install AgentApprovals again", "%s is not loaded: %s", u.name, p["LoadState"])
		case p["NeedDaemonReload"] == "yes":
			c.fail(Unknown, reload, "%s changed on disk after systemd read it", u.name)
		case p["UnitFileState"] != "enabled":
			c.fail(Broken, e.setup(), "%s is not enabled", u.name)
		case p["ActiveState"] != "active":
			c.fail(Broken, e.setup(), "%s is %s", u.name, p["ActiveState"])
		case u.socketFile != "":
			e.ownersSocket(c, p, u.socketFile)
		}
	}
	c.pass("enabled and active, with the owner's sockets closed to others")
}

// ownersSocket checks the file as it is now, and as the next boot would make it.
func (e *checkup) ownersSocket(c *check, p system.Properties, path string) {
	user := p["SocketUser"]
	if p["SocketMode"] != "0600" || user != e.owner.Name && user != fmt.Sprint(e.owner.UID) {
		fix := e.setup()
		others := slices.DeleteFunc(strings.Fields(p["DropInPaths"]), func(f string) bool { return f == system.OwnerDropIn(p["Id"]) })
		if undo := undoSetting(others, "SocketMode|SocketUser"); undo != "" {
			fix = undo + " && " + fix
		}
		c.fail(Hole, fix, "%s does not keep its file for the owner alone", p["Id"])
	} else if !system.HasOwnerAndMode(path, e.owner.UID, fs.ModeSocket|0o600) {
		c.fail(Hole, e.setup(), "%s is not the owner's alone", path)
	}
}

// sandbox is how `systemctl show` reports the confinement of the shipped service.
const sandbox = `User=agentapprovals Group=agentapprovals SupplementaryGroups= UMask=0077 PrivateUsers=no
	CapabilityBoundingSet= AmbientCapabilities= NoNewPrivileges=yes
	PrivateNetwork=yes NetworkNamespacePath= IPAddressAllow= RestrictAddressFamilies=AF_UNIX
	ProtectSystem=strict ProtectHome=yes ReadWritePaths= BindPaths= BindReadOnlyPaths= RootDirectory=
	PrivateTmp=yes PrivateDevices=yes PrivateIPC=yes PrivateMounts=yes DevicePolicy=closed
	ProtectClock=yes ProtectControlGroups=yes ProtectHostname=yes ProtectProc=invisible ProcSubset=pid
	ProtectKernelLogs=yes ProtectKernelModules=yes ProtectKernelTunables=yes
	RemoveIPC=yes RestrictNamespaces=yes RestrictRealtime=yes RestrictSUIDSGID=yes LockPersonality=yes
	MemoryDenyWriteExecute=yes SystemCallArchitectures=native`

// blockedSyscalls has one example from each group of system calls that the shipped filter blocks.
var blockedSyscalls = []string{"bpf", "chroot", "init_module", "mount", "ptrace", "reboot", "setrlimit", "setuid"}

// hardening compares the settings that systemd has loaded, so it does not matter which file overrides the shipped unit.
func (e *checkup) hardening(ctx context.Context) {
	c := e.check("hardening", "")
	p, err := system.Show(ctx, system.Service)
	if err != nil {
		c.unknown(err)
		return
	} else if p["LoadState"] != "loaded" {
		c.fail(Unknown, "see the finding on the units", "%s is not loaded", system.Service)
		return
	}
	overridden := func(key, how string) {
		fix := undoSetting(strings.Fields(p["DropInPaths"]), key)
		if fix == "" {
			fix = "sudo systemctl revert " + system.Service
		}
		c.fail(Hole, fix+" && "+reload+" && "+restart, "%s is overridden: %s", key, how)
	}
	for setting := range strings.FieldsSeq(sandbox) {
		if key, want, _ := strings.Cut(setting, "="); p[key] != want {
			overridden(key, fmt.Sprintf("it is %.60q, not %q", p[key], want))
		}
	}
	if calls := strings.Fields(p["SystemCallFilter"]); len(calls) == 0 || strings.HasPrefix(calls[0], "~") ||
		slices.ContainsFunc(blockedSyscalls, func(call string) bool { return slices.Contains(calls, call) }) {
		overridden("SystemCallFilter", "it lets privileged calls through")
	}
	if p["IPAddressDeny"] == "" {
		overridden("IPAddressDeny", "it is empty")
	}
	if !strings.Contains(p["ExecStart"], "argv[]=agentapprovalsd ;") {
		overridden("ExecStart", "it is not the plain daemon")
	}
	if !c.failed && p["MainPID"] != "0" {
		e.process(c, p["MainPID"])
	}
	c.pass("the service runs as %s, confined as shipped", system.ServiceAccount)
}

// process catches a daemon that was started under other settings than those now loaded.
func (e *checkup) process(c *check, pid string) {
	status, err := os.ReadFile("/proc/" + pid + "/status")
	if err != nil {
		c.unknown(err)
		return
	}
	for _, want := range []string{fmt.Sprintf("Uid:\t%d\t", e.service.UID), "NoNewPrivs:\t1", "Seccomp:\t2", "CapBnd:\t0000000000000000"} {
		if !strings.Contains(string(status), "\n"+want) {
			c.fail(Hole, restart, "the running daemon is not confined as its unit says")
		}
	}
}

// undoSetting returns the command that takes keys, a regular expression, out of the files that set it.
func undoSetting(files []string, keys string) string {
	pattern := `^\s*(` + keys + `)\s*=`
	if files = matching(files, pattern); len(files) == 0 {
		return ""
	}
	return "sudo sed -Ei '/" + pattern + "/d' " + strings.Join(files, " ")
}

// matching returns, quoted, those files that have a line like pattern.
func matching(files []string, pattern string) (quoted []string) {
	line := regexp.MustCompile("(?m)" + pattern)
	for _, file := range files {
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if text, err := os.ReadFile(file); err == nil && line.Match(text) {
			quoted = append(quoted, escape.Word(file))
		}
	}
	return quoted
}
