package provision

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/api"
	"agentapprovals/gate"
)

// Extends reports whether the request adds to an upstream that already has a unit.
func (d *Draft) Extends() bool { return d.extends }

func (d *Draft) errExists() error {
	const replace = "to replace it, first run `sudo aactl upstream remove %[1]s`"
	if d.existing != nil && len(d.existing.Actions) > 0 {
		return gate.Errorf(gate.CodeConflict, "upstream %[1]s exists, and --action adds an action to it; "+replace, d.Name)
	}
	return gate.Errorf(gate.CodeConflict, "upstream %[1]s exists; "+replace, d.Name)
}

// draftExtension reads the unit that is there. Only an upstream with actions can be extended.
func (d *Draft) draftExtension(ctx context.Context) (err error) {
	if d.existing == nil || len(d.existing.Actions) == 0 {
		return d.errExists()
	} else if d.Recipe != "" {
		return gate.Errorf(gate.CodeConflict, "upstream %[1]s exists; give the recipe an upstream of its own, or first run `sudo aactl upstream remove %[1]s`", d.Name)
	}
	if d.settings, err = d.unit.Settings(ctx); err != nil {
		return err
	}
	if d.User != "" {
		account, err := system.Lookup(ctx, d.User)
		if err != nil || d.settings.User != account.Name && d.settings.User != fmt.Sprint(account.UID) {
			return fmt.Errorf("the actions of %s share one account, which --user cannot change; give this action an upstream of its own", d.Name)
		}
	}
	d.User = d.settings.User
	return nil
}

// extendedUnit returns the service unit with the new settings at its end, or "" if there are none.
func (d *Draft) extendedUnit() (string, error) {
	lines, err := d.accessLines()
	if err != nil || lines == "" {
		return "", err
	}
	text, err := os.ReadFile(unitFile(d.unit.Template()))
	return string(text) + "\n[Service]\n" + lines, err
}

// backup holds the earlier content of the files that an extension writes. That of a new file is nil.
type backup []savedFile

type savedFile struct {
	path    string
	mode    fs.FileMode
	content []byte
}

func (b *backup) write(path string, content []byte, mode fs.FileMode) error {
	old, err := os.ReadFile(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		*b = append(*b, savedFile{path, mode, old})
		_, err = system.WriteFile(path, content, mode)
	}
	return err
}

func (b backup) restore() (problems error) {
	for _, f := range slices.Backward(b) {
		var err error
		if f.content == nil {
			err = os.RemoveAll(f.path)
		} else {
			_, err = system.WriteFile(f.path, f.content, f.mode)
		}
		problems = errors.Join(problems, err)
	}
	return problems
}

// extend adds to an upstream and tests it. When the table changes, the daemon starts a new instance of
// the unit, and a running plan ends in the old one. Otherwise the instance is stopped once it is idle.
func (m *Machine) extend(ctx context.Context, d *Draft) (u Upstream, err error) {
	var saved backup
	for _, s := range d.secrets {
		err = errors.Join(err, saved.write(d.unit.SecretFile(s.variable), []byte(s.value), 0o600))
	}
	if d.service != "" {
		err = errors.Join(err, saved.write(unitFile(d.unit.Template()), []byte(d.service), 0o644), system.Systemctl(ctx, "daemon-reload"))
	}
	// The table comes last, since the unit cannot start from then until the daemon has read it.
	if err == nil && d.text != nil {
		err = saved.write(system.Resolved(d.ConfigFile()), d.text, 0o644)
	}
	if err == nil {
		err = m.apply(ctx, d, d.text == nil)
	}
	restarted := err == nil && d.text == nil
	if err == nil {
		u.Upstream, err = m.client.Upstream(ctx, d.Name)
	}
	if err == nil {
		if u = m.Inspect(ctx, u.Upstream); u.Error+u.AccessError == "" {
			return u, nil
		}
		err = errors.New(u.Error + u.AccessError)
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	ctx = context.WithoutCancel(ctx)
	undoErr := errors.Join(saved.restore(), system.Systemctl(ctx, "daemon-reload"), m.apply(ctx, d, restarted))
	// These stay while they hold a secret.
	_, _ = os.Remove(d.unit.Secrets()), os.Remove(system.SecretsFolder)
	if undoErr != nil {
		return u, fmt.Errorf("cannot add to upstream %s: %w; run `sudo aactl doctor`, since parts of the change may be left: %w", d.Name, err, undoErr)
	}
	return u, fmt.Errorf("upstream %s was not changed: %w", d.Name, err)
}

// apply has the daemon take the config, and if restart is set, start the unit anew.
func (m *Machine) apply(ctx context.Context, d *Draft, restart bool) error {
	err := reload(ctx)
	if err == nil {
		err = m.awaitReload(ctx)
	}
	if err != nil || !restart {
		return err
	}
	if err = system.Drain(ctx, m.client, d.Name, d.Tell); err == nil {
		err = system.Systemctl(ctx, "stop", d.unit.Instances())
		time.Sleep(retryDelay)
	}
	return err
}

// awaitReload waits until the daemon has the config that is on disk.
func (m *Machine) awaitReload(ctx context.Context) error {
	for deadline := time.Now().Add(reloadTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		status, err := m.client.Status(ctx)
		if err != nil || !slices.ContainsFunc(status.Warnings, func(w api.Warning) bool { return w.Code == api.WarnReloadDue }) {
			return err
		}
	}
	return errNotReloaded
}
