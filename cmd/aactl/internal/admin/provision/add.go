package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/api"
)

// failurePause outlasts the daemon's memory of a failed start.
const failurePause = 300 * time.Millisecond

// Add installs an upstream and tests it. After a failure it has changed nothing, and lastWords are
// the end of the unit's journal, which is untrusted.
func (m *Machine) Add(ctx context.Context, d *Draft) (u api.Upstream, lastWords string, err error) {
	old, err := system.ReadConfig()
	if err != nil {
		return u, "", err
	}
	tables, err := old.Tables()
	if err != nil {
		return u, "", err
	}
	_, hadTable := tables[d.Name]
	hadState, started := exists(d.unit.State()), time.Now()
	if u, err = m.install(ctx, d, hadTable); err == nil {
		return u, "", nil
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	ctx = context.WithoutCancel(ctx)
	undone := errors.Join(dismantle(ctx, d.unit), configure(ctx, func(c system.Config) (system.Config, error) {
		if next, err := d.edit(old); hadTable || err == nil && slices.Equal(next, c) {
			return old, nil
		}
		// Someone has edited the rest meanwhile.
		return c.Without(d.Name), nil
	}))
	if !hadTable && undone == nil {
		_, undone = m.await(ctx, d.Name, gone)
	}
	if !hadState {
		undone = errors.Join(undone, os.RemoveAll(d.unit.State()), os.RemoveAll(filepath.Join("/var/lib/private", d.unit.Stem())))
	}
	message := "upstream " + d.Name + " was not added: " + d.mask(err.Error())
	if i := slices.IndexFunc(d.table.Command, d.hidden); i >= 0 {
		message += "; its unit does not see " + d.table.Command[i] + ": move that out of the home or temporary folder, or open its folder with --write"
	}
	if undone != nil {
		message += fmt.Sprintf("; run `sudo aactl upstream remove %s`, since parts of it are left: %v", d.Name, undone)
	}
	return u, d.lastWords(ctx, started), errors.New(message)
}

func (m *Machine) install(ctx context.Context, d *Draft, hadTable bool) (u api.Upstream, err error) {
	if err := d.build(ctx); err != nil {
		return u, err
	}
	if err := configure(ctx, d.edit); err != nil {
		return u, err
	}
	if hadTable {
		time.Sleep(failurePause)
	}
	u, err = m.await(ctx, d.Name, func(u api.Upstream, found bool) bool {
		return found && u.URL == d.table.URL && slices.Equal(u.Command, d.table.Command)
	})
	switch {
	case err != nil:
		return u, err
	case u.Error != "":
		return u, errors.New(u.Error)
	case u.Digest != "":
		// The pins are those of an earlier upstream of this name.
		return m.client.Accept(ctx, d.Name, u.Digest)
	}
	return u, nil
}

func (d *Draft) lastWords(ctx context.Context, since time.Time) string {
	const maxLines, maxLine = 15, 400
	// With no journal there is only less to say.
	_, _ = system.Run(ctx, "journalctl", "--sync")
	text, _ := system.Run(ctx, "journalctl", "--quiet", "--all", "--output=cat", fmt.Sprint("--lines=", maxLines),
		fmt.Sprintf("--since=@%d.%06d", since.Unix(), since.Nanosecond()/1000), "--identifier="+d.unit.Stem())
	var lines []string
	for line := range strings.SplitSeq(strings.TrimSpace(d.mask(text)), "\n") {
		lines = append(lines, fmt.Sprintf("%.*s", maxLine, line))
	}
	return strings.Join(lines, "\n")
}
