package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/config/configfile"
)

const fileHeader = "# Written by \"aactl upstream add\". After a change, run `sudo systemctl reload agentapprovals`.\n"

// oldConfig keeps config.toml as it was before a table was moved out of it, since the move drops the table's comments.
const oldConfig = system.ConfigPath + ".old"

// draftTable works out the upstream's table: the existing one, the recipe's or a new one, with the address from the command line.
func (d *Draft) draftTable(ctx context.Context) (err error) {
	if d.existing, err = d.unit.Table(); err != nil {
		return err
	}
	base, baseName := d.existing, d.Name
	switch {
	case base != nil && d.Recipe != "":
		return fmt.Errorf("%s already has [upstream.%s]; leave out --recipe to use that, or delete it first", base.File.Path, d.Name)
	case d.Recipe != "":
		if baseName, base, err = readRecipe(ctx, d.Recipe); err != nil {
			return fmt.Errorf("cannot use the recipe %s: %w", d.Recipe, err)
		}
	case base == nil:
		base = new(system.Table)
	}
	values, changed := d.withAddress(base)
	switch {
	case values["command"] == nil && values["url"] == nil:
		return errors.New("say where the server is: give its command after --, or --url, or --recipe")
	case !changed && d.existing != nil:
		d.table = d.existing
		return nil
	case !changed && baseName == d.Name:
		// The recipe fits as it is, so it keeps its comments and layout.
		d.text = base.File.Text
		err = system.CheckFile(ctx, d.Recipe, d.text)
	default:
		d.text, err = generate(ctx, d.Name, values)
	}
	if err != nil {
		return err
	}
	tables, err := system.ParseTables(configfile.File{Path: d.unit.ConfigFile(), Text: d.text})
	d.table = tables[d.Name]
	return err
}

func readRecipe(ctx context.Context, path string) (string, *system.Table, error) {
	text, err := readFile(path)
	if err != nil {
		return "", nil, err
	}
	file := configfile.File{Path: path, Text: []byte(text + "\n")}
	tables, err := system.ParseTables(file)
	if err != nil {
		// The daemon's program names the line.
		return "", nil, cmp.Or(system.CheckFile(ctx, path, file.Text), err)
	}
	for name, table := range tables {
		if system.Config(file.Text).Without(name).IsBlank() {
			return name, table, nil
		}
	}
	return "", nil, errors.New("a recipe holds the [upstream.NAME] tables of one upstream, and nothing else")
}

// withAddress returns the table's values with the command or URL from the command line, and whether that changed them.
func (r *Request) withAddress(table *system.Table) (values system.TableValues, changed bool) {
	values = system.TableValues{}
	maps.Copy(values, table.Values)
	switch {
	case len(r.Command) > 0 && !slices.Equal(r.Command, table.Command):
		delete(values, "url")
		delete(values, "header_env")
		values["command"] = r.Command
	case r.URL != "" && (r.URL != table.URL || len(r.headerEnv) > 0 && !maps.Equal(r.headerEnv, table.HeaderEnv)):
		delete(values, "command")
		if values["url"] = r.URL; len(r.headerEnv) > 0 {
			values["header_env"] = r.headerEnv
		}
	default:
		return values, false
	}
	return values, true
}

// generate returns the validated text of an upstream's file.
func generate(ctx context.Context, name string, values system.TableValues) ([]byte, error) {
	text, err := values.Text(name)
	if err != nil {
		return nil, err
	}
	if err := system.CheckFile(ctx, "FILE", text); err != nil {
		// The user has not seen this file, so its line numbers would only confuse.
		return nil, errors.New(regexp.MustCompile(`FILE:\d+: `).ReplaceAllString(err.Error(), ""))
	}
	return append([]byte(fileHeader), text...), nil
}

// writeTable makes text the upstream's own file. A table of that name in config.toml is taken out first.
func writeTable(u system.Upstream, text []byte) error {
	old, err := u.Table()
	if err == nil && old != nil && old.File.Path == system.ConfigPath {
		if _, err = system.WriteFile(oldConfig, old.File.Text, 0o600); err == nil {
			err = deleteTable(u)
		}
	}
	if err == nil {
		_, err = system.WriteFile(u.ConfigFile(), text, 0o644)
	}
	return err
}

// deleteTable deletes the upstream's own file, and its tables in config.toml.
func deleteTable(u system.Upstream) error {
	if err := os.Remove(u.ConfigFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = os.Remove(configfile.Folder(system.ConfigPath)) // It stays while it holds another file.
	table, err := u.Table()
	if err != nil || table == nil {
		return err
	}
	rest := system.Config(table.File.Text).Without(string(u))
	if tables, err := system.ParseTables(configfile.File{Text: rest}); err != nil || tables[string(u)] != nil {
		return fmt.Errorf("upstream %s is written inside another table; delete it from %s by hand, then run this again", u, system.ConfigPath)
	}
	_, err = rest.Install()
	return err
}

// restoreTable undoes writeTable.
func (d *Draft) restoreTable() error {
	if d.text == nil {
		return nil
	}
	err := deleteTable(d.unit)
	if err == nil && d.existing != nil {
		_, err = system.WriteFile(system.Resolved(d.existing.File.Path), d.existing.File.Text, 0o644)
	}
	if err == nil && d.MovedFrom() != "" {
		err = os.RemoveAll(oldConfig)
	}
	return err
}

// ExtractTable copies one upstream's table to a file of its own. Its unit runs this as root before the
// server starts, because the server's account cannot read the config, which holds the other upstreams too.
func ExtractTable(name, path string) error {
	table, err := system.Upstream(name).Table()
	if err != nil {
		return err
	} else if table == nil {
		return fmt.Errorf("the config has no upstream %s", name)
	}
	text, err := table.Values.Text(name)
	if err == nil {
		// The unit's runtime folder is closed to other accounts.
		_, err = system.WriteFile(path, text, 0o644)
	}
	return err
}
