package system

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"agentapprovals/gate/escape"
)

// The accounts of an installation.
const (
	ServiceAccount = "agentapprovals"
	AgentAccount   = "aa-agent"
	AgentHome      = "/home/" + AgentAccount
)

// ErrNoAccount means that the machine knows no such user.
var ErrNoAccount = errors.New("no such account")

// Account is a user with the groups that a login would give it.
type Account struct {
	Name     string
	UID, GID uint32
	Groups   []uint32
	Home     string
}

// Lookup finds a user by name or UID. It asks getent, since a static program sees no directory service.
func Lookup(ctx context.Context, user string) (Account, error) {
	fields, err := getent(ctx, "passwd", user)
	if err != nil {
		return Account{}, err
	}
	if len(fields) < 7 {
		return Account{}, fmt.Errorf("cannot find user %q: %w", user, ErrNoAccount)
	}
	groups, err := Run(ctx, "id", "-G", "--", fields[0])
	if err != nil {
		return Account{}, err
	}
	var ids []uint32
	for _, field := range append(fields[2:4:4], strings.Fields(groups)...) {
		id, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return Account{}, fmt.Errorf("cannot read the IDs of user %q: %w", user, err)
		}
		ids = append(ids, uint32(id))
	}
	return Account{Name: fields[0], UID: ids[0], GID: ids[1], Groups: ids[2:], Home: fields[5]}, nil
}

// getent returns the fields of a line of a user database, or none if there is no such key.
func getent(ctx context.Context, database, key string) ([]string, error) {
	const notFound = 2
	line, err := Run(ctx, "getent", "--", database, key)
	if exit, ok := errors.AsType[*ExitError](err); ok && exit.Status == notFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return strings.Split(strings.TrimSpace(line), ":"), nil
}

// Membership is a group that an agent must not be in.
type Membership struct {
	Group string
	// Why says what the group gives, and Fix is the command that leaves it.
	Why, Fix string
}

// rootGroups lead to root, or to the bytes of every file.
var rootGroups = []string{"root", "sudo", "wheel", "admin", "docker", "lxd", "incus-admin", "libvirt", "disk", "shadow"}

// journalGroups can read the system journal, where sudo records each `aactl upstream add` with its arguments.
var journalGroups = []string{"adm", "systemd-journal"}

// ForbiddenGroups returns the account's groups that lead to root or belong to one of the trusted accounts.
func (a Account) ForbiddenGroups(ctx context.Context, trusted ...Account) ([]Membership, error) {
	return a.forbiddenGroups(ctx, nil, trusted)
}

// ForbiddenAgentGroups is ForbiddenGroups for an agent, which must not read the journal either.
func (a Account) ForbiddenAgentGroups(ctx context.Context, trusted ...Account) ([]Membership, error) {
	return a.forbiddenGroups(ctx, journalGroups, trusted)
}

func (a Account) forbiddenGroups(ctx context.Context, journalGroups []string, trusted []Account) (found []Membership, err error) {
	for _, gid := range a.Groups {
		m := Membership{Group: fmt.Sprint(gid)}
		fields, err := getent(ctx, "group", m.Group)
		if err != nil {
			return nil, err
		}
		if len(fields) > 0 {
			m.Group = fields[0]
		}
		if i := slices.IndexFunc(trusted, func(t Account) bool { return t.GID == gid }); i >= 0 {
			m.Why = "is the group of " + trusted[i].Name
		} else if slices.Contains(rootGroups, m.Group) {
			m.Why = "leads to root"
		} else if slices.Contains(journalGroups, m.Group) {
			m.Why = "can read the upstreams' commands and output in the journal"
		} else {
			continue
		}
		m.Fix = "sudo gpasswd -d " + escape.Word(a.Name) + " " + escape.Word(m.Group)
		if gid == a.GID {
			m.Fix = fmt.Sprintf("sudo groupadd -f %[1]s && sudo usermod -g %[1]s %[1]s", escape.Word(a.Name))
		}
		found = append(found, m)
	}
	return found, nil
}

// SudoRules returns what sudo would let the account run, with a password or without.
func (a Account) SudoRules(ctx context.Context) ([]string, error) {
	out, err := Run(ctx, "sudo", "-n", "-l", "-U", a.Name)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	}
	if _, rules, ok := strings.Cut(out, " may run the following commands on "); ok {
		lines := strings.Split(strings.TrimSpace(rules), "\n")[1:]
		for i := range lines {
			lines[i] = strings.TrimSpace(lines[i])
		}
		return lines, nil
	}
	if strings.Contains(out, " is not allowed to run sudo on ") {
		return nil, nil
	}
	if err == nil {
		err = fmt.Errorf("unexpected answer %.100q", out)
	}
	return nil, fmt.Errorf("cannot list the sudo rules of %s: %w", a.Name, err)
}
