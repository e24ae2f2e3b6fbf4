package system

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"agentapprovals/export/action/program"
	"agentapprovals/gate/escape"
)

// Programs returns the files that the table's actions run. It refuses one that is missing, that an account
// other than root and the owner can change, or that lies in a folder where the upstream's unit writes.
func (t *Table) Programs(owner Account, writable []string) (files []string, err error) {
	var lines [][]string
	for _, name := range slices.Sorted(maps.Keys(t.Actions)) {
		lines = append(lines, t.Actions[name].Run, t.Actions[name].Preview, t.Actions[name].Check)
	}
	checker := program.Checker{Path: cmp.Or(t.Env["PATH"], Path), Trusted: []uint32{owner.UID}}
	if files, err = checker.Check(lines, t.Needs); err != nil {
		return nil, err
	}
	for _, file := range files {
		for _, dir := range writable {
			if Within(filepath.Join(Resolved(filepath.Dir(file)), filepath.Base(file)), dir) || Within(file, dir) || Within(Resolved(file), dir) {
				return nil, fmt.Errorf("an agent could change %s: the actions may write to %s; keep the program outside that folder, such as in /usr/local/bin", file, dir)
			}
		}
	}
	return files, nil
}

// UnitSettings are those of an upstream's service unit, with its drop-ins.
type UnitSettings struct {
	// User is empty for a dynamic account.
	User string
	// Read and Write are the folders that it is given.
	Read, Write []string

	upstream Upstream
	text     string
}

// A bind mount is shown as SOURCE:DESTINATION:rbind, with no quotes.
var bindMount = regexp.MustCompile(`(/[^:]*):/[^:]*:rbind`)

// Settings asks systemd how it would start the upstream.
func (u Upstream) Settings(ctx context.Context) (s UnitSettings, err error) {
	p, err := Show(ctx, u.Stem()+"@settings.service")
	if err != nil {
		return s, err
	}
	sources := func(key string) (paths []string) {
		for _, match := range bindMount.FindAllStringSubmatch(p[key], -1) {
			paths = append(paths, match[1])
		}
		return paths
	}
	s = UnitSettings{Read: sources("BindReadOnlyPaths"), Write: sources("BindPaths"), upstream: u}
	for path := range strings.FieldsSeq(p["ReadWritePaths"]) {
		s.Write = append(s.Write, strings.TrimLeft(path, "-+"))
	}
	if p["DynamicUser"] != "yes" {
		s.User = p["User"]
	}
	// `systemctl show` cannot print credentials.
	s.text, err = Run(ctx, "systemctl", "cat", "--", u.Template())
	return s, err
}

// SecretFile is where the value of one of its secrets is kept.
func (u Upstream) SecretFile(variable string) string { return filepath.Join(u.Secrets(), variable) }

// CredentialLine is the setting that gives a secret to the upstream's unit.
func (u Upstream) CredentialLine(variable string) string {
	return "LoadCredential=" + variable + ":" + u.SecretFile(variable) + "\n"
}

// Loads reports whether the unit has a setting for a secret. The owner may have given it another source in a drop-in.
func (s UnitSettings) Loads(variable string) bool {
	return regexp.MustCompile(`(?m)^\s*(Load|Set)Credential(Encrypted)?\s*=\s*` + regexp.QuoteMeta(variable) + `(:|\s*$)`).MatchString(s.text)
}

// Has reports whether the unit gets a value for a secret.
func (s UnitSettings) Has(variable string) bool {
	_, missing := os.Stat(s.upstream.SecretFile(variable))
	return s.Loads(variable) && (missing == nil || !strings.Contains(s.text, s.upstream.CredentialLine(variable)))
}

// SupplyCommand returns the command that gives an upstream a secret which its table names.
func (t *Table) SupplyCommand(u Upstream, variable string) string {
	if slices.Contains(t.SecretFiles, variable) {
		return fmt.Sprintf("sudo aactl upstream add %s --secret-file %s=PATH", u, escape.Word(variable))
	}
	return fmt.Sprintf("sudo aactl upstream add %s --secret %s", u, escape.Word(variable))
}
