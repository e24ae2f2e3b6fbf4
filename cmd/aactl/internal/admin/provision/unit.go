package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

const socketUnit = `# Written by "aactl upstream add".
[Unit]
Description=AgentApprovals upstream %s
Documentation=man:aactl-upstream-add(1)

[Socket]
ListenStream=%s
SocketUser=agentapprovals
SocketMode=0600
RemoveOnStop=yes
Accept=yes
MaxConnections=8
# The daemon paces its own reconnects, and a server that keeps failing must not fail the socket.
TriggerLimitBurst=0

[Install]
WantedBy=sockets.target
`

const serviceUnit = `# Written by "aactl upstream add". Put changes in a drop-in.
[Unit]
Description=AgentApprovals upstream %[1]s
Documentation=man:aactl-upstream-add(1)
CollectMode=inactive-or-failed

[Service]
ExecStart=agentapprovalsd --upstream %[1]s
StandardInput=socket
StandardOutput=socket
StandardError=journal
SyslogIdentifier=%[2]s
IgnoreSIGPIPE=no
TimeoutStopSec=5
StateDirectory=%[2]s
StateDirectoryMode=0700
WorkingDirectory=%[3]s
Environment=HOME=%[3]s PATH=%[4]s
LimitCORE=0

# The network and executable memory stay: servers call their APIs, and many run on Node.
CapabilityBoundingSet=
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=tmpfs
InaccessiblePaths=/var/lib/agentapprovals /run/agentapprovals -/etc/agentapprovals/secrets -/run/dbus
PrivateTmp=yes
PrivateDevices=yes
PrivateIPC=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM

`

func (d *Draft) serviceUnit() (string, error) {
	var b strings.Builder
	fmt.Fprintf(&b, serviceUnit, d.Name, d.unit.Stem(), d.unit.State(), system.Path)
	if d.User == "" {
		// A user name is shorter and plainer than an upstream's may be.
		fmt.Fprintf(&b, "DynamicUser=yes\nUser=aa-up-%.16s\n", gate.Digest([]byte(d.Name)))
	} else {
		fmt.Fprintf(&b, "User=%d\n", d.account.UID)
	}
	for _, s := range d.secrets {
		fmt.Fprintf(&b, "LoadCredential=%s:%s\n", s.variable, filepath.Join(d.unit.Secrets(), s.variable))
	}
	for _, list := range []struct {
		key   string
		paths []string
	}{{"TemporaryFileSystem", d.homes[len(protectedHomes):]}, {"BindPaths", d.Write}} {
		for _, path := range list.paths {
			quoted, err := system.UnitPath(path)
			if err != nil {
				return "", err
			}
			fmt.Fprintf(&b, "%s=%s\n", list.key, quoted)
		}
	}
	return b.String(), nil
}

// protectedHomes are what ProtectHome= hides.
var protectedHomes = []string{"/home", "/root", "/run/user"}

func unitFile(name string) string { return filepath.Join(system.UnitFolder, name) }

// build writes the secrets and the units, and opens the socket.
func (d *Draft) build(ctx context.Context) error {
	for _, s := range d.secrets {
		if _, err := system.WriteFile(filepath.Join(d.unit.Secrets(), s.variable), []byte(s.value), 0o600); err != nil {
			return err
		}
	}
	if _, err := system.WriteFile(unitFile(d.unit.Template()), []byte(d.service), 0o644); err != nil {
		return err
	}
	if _, err := system.WriteFile(unitFile(d.unit.Socket()), fmt.Appendf(nil, socketUnit, d.Name, api.UpstreamSocket(d.Name)), 0o644); err != nil {
		return err
	}
	return system.Systemctl(ctx, "enable", "--now", d.unit.Socket())
}

// dismantle stops and deletes whatever build has made.
func dismantle(ctx context.Context, u system.Upstream) error {
	if exists(unitFile(u.Socket())) {
		if err := system.Systemctl(ctx, "disable", "--now", "--no-reload", u.Socket()); err != nil {
			return err
		}
	}
	err := system.Systemctl(ctx, "stop", u.Instances())
	for _, path := range []string{u.Secrets(), unitFile(u.Template()), unitFile(u.Template() + ".d"), unitFile(u.Socket()), unitFile(u.Socket() + ".d")} {
		err = errors.Join(err, os.RemoveAll(path))
	}
	_ = os.Remove(system.SecretsFolder) // It stays while another upstream has a secret.
	return errors.Join(err, system.Systemctl(ctx, "daemon-reload"))
}
