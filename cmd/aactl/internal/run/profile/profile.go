// Package profile gives the agent the owner's settings: git name and address, instructions,
// skills and certificate authorities. It gives no login.
//
// These are copied at each launch if they have changed, and not mounted as programs are. They are
// small, often private to the owner's UID or links into another folder, and the hosts look for them
// in the agent's own home.
package profile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/cmd/aactl/internal/run/launch"
	"agentapprovals/cmd/aactl/internal/run/lend"
	"agentapprovals/export/git/repo"
)

const (
	stateFolder = ".local/state/agentapprovals"

	// Codex's sandbox makes .git read-only. These commands run outside it, still in the agent's account.
	codexRules = `# Written by "aactl run", so that Codex can commit with its sandbox on.
prefix_rule(pattern = ["git", ["add", "commit", "switch", "merge"]], decision = "allow")
`
)

// Profile maps a path under the agent's home to the file or folder that belongs there.
type Profile map[string]*item

type item struct {
	// Stamp changes whenever the content does.
	Stamp string
	Files []file
}

type file struct {
	// Path is relative to the item, and "." if that is a file.
	Path       string
	Executable bool
	Data       []byte

	// source is where Data is read from, once it is needed.
	source string
	size   int64
}

// Collect looks at the owner's home, and reads no more than it must to tell what has changed.
// It redirects those of the variables that name a file of certificates which the agent cannot see.
func Collect(ctx context.Context, home string, lent []string, variables map[string]string) Profile {
	p := Profile{}
	claude, codex := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home+"/.claude"), cmp.Or(os.Getenv("CODEX_HOME"), home+"/.codex")
	p.addCopy(".claude/CLAUDE.md", claude+"/CLAUDE.md")
	p.addCopy(".codex/AGENTS.md", codex+"/AGENTS.md")
	for to, from := range map[string]string{".claude": claude, ".codex": codex, ".agents": home + "/.agents"} {
		skills, _ := os.ReadDir(from + "/skills")
		for _, skill := range skills {
			if !strings.HasPrefix(skill.Name(), ".") && !lend.IsCredential(skill.Name()) {
				p.addCopy(to+"/skills/"+skill.Name(), from+"/skills/"+skill.Name())
			}
		}
	}
	p.addText(".codex/rules/agentapprovals.rules", codexRules)
	p.addIdentity(ctx)
	for _, entry := range lent {
		// Python looks for what `pip install --user` installed under the home of whoever runs it.
		if version, ok := strings.CutPrefix(entry, "~/.local/lib/python"); ok {
			packages := ".local/lib/python" + version + "/site-packages"
			p.addText(packages+"/agentapprovals-lent.pth", home+"/"+packages+"\n")
		}
	}
	for _, name := range launch.CAVariables {
		p.addCertificates(name, variables)
	}
	return p
}

func (p Profile) addText(path, text string) {
	p[path] = &item{Stamp: fmt.Sprintf("%x", sha256.Sum256([]byte(text))), Files: []file{{Path: ".", Data: []byte(text)}}}
}

// addCopy adds a file or a folder, less its credential files and installed packages.
func (p Profile) addCopy(path, source string) {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return
	}
	var files []file
	stamp := sha256.New()
	_ = filepath.WalkDir(source, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil //nolint:nilerr // What the owner cannot read is no part of the skill.
		case entry.IsDir() && (slices.Contains([]string{".git", "node_modules", ".venv"}, entry.Name()) || name != source && lend.IsCredential(entry.Name())):
			return fs.SkipDir
		}
		// Dotfile managers link each file. Any other link that leaves the folder could lead to a key.
		target := system.Resolved(name)
		if lend.IsCredential(filepath.Base(target)) || !system.Within(target, source) && filepath.Ext(target) != ".md" {
			return nil
		}
		if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() {
			relative, _ := filepath.Rel(source, name)
			files = append(files, file{Path: relative, Executable: info.Mode()&0o100 != 0, source: target, size: info.Size()})
			fmt.Fprintln(stamp, name, target, info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	if files != nil {
		p[path] = &item{Stamp: fmt.Sprintf("%x", stamp.Sum(nil)), Files: files}
	}
}

func (p Profile) addIdentity(ctx context.Context) {
	git, err := system.Git("/")
	if err != nil {
		return
	}
	var text string
	out, _ := git.Output(ctx, "config", "-z", "--get-regexp", `^user\.(name|email)$`) // The owner may have none.
	for _, record := range repo.Records(out) {
		key, value, _ := strings.Cut(strings.TrimPrefix(record, "user."), "\n")
		text += fmt.Sprintf("\t%s = \"%s\"\n", key, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value))
	}
	if text != "" {
		p.addText(".config/git/config", "[user]\n"+text)
	}
}

// addCertificates copies only the certificates, since such a file sometimes holds a key as well.
func (p Profile) addCertificates(variable string, variables map[string]string) {
	source := variables[variable]
	if source == "" || system.Within(source, "/etc") || system.Within(source, "/usr") {
		return
	}
	text, err := os.ReadFile(source)
	if err != nil {
		return
	}
	var certificates []byte
	for block, rest := pem.Decode([]byte(strings.TrimPrefix(string(text), "\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	path := stateFolder + "/" + variable + ".pem"
	p.addText(path, string(certificates))
	variables[variable] = system.AgentHome + "/" + path
}
