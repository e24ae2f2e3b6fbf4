package profile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/export/git/repo"
)

const (
	// stampsFile maps each item that the agent was given to its stamp.
	stampsFile   = stateFolder + "/profile.json"
	maxItemBytes = 32 << 20
)

// Send brings the agent's copy up to date. It returns a note for each item that it had to leave out.
func (p Profile) Send(ctx context.Context, agent repo.Runner) (notes []string, err error) {
	var out repo.Buffer
	stamps := map[string]string{}
	if agent.Check(ctx, "cat", repo.Command{Args: []string{"cat", stampsFile}, Stdout: &out}) == nil {
		_ = json.Unmarshal([]byte(out.String()), &stamps) // If it is damaged, all is sent again.
	}
	// A nil item is one to delete.
	changes := Profile{}
	for path := range stamps {
		if p[path] == nil {
			changes[path] = nil
		}
	}
	for path, it := range p {
		if stamps[path] == it.Stamp {
			continue
		}
		if err := it.read(); err != nil {
			notes = append(notes, fmt.Sprintf("The agent does not get ~/%s: %v.", path, err))
		} else {
			changes[path] = it
		}
	}
	if len(changes) == 0 {
		return notes, nil
	}
	self, err := system.Find("aactl")
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(changes, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = agent.Check(ctx, "as the agent", repo.Command{Args: []string{self, "run", "--receive-profile"}, Stdin: bytes.NewReader(body)})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot give the agent your instructions and skills: %w", err)
	}
	return notes, nil
}

func (it *item) read() (err error) {
	var total int64
	for i, f := range it.Files {
		if total += f.size; total > maxItemBytes {
			return fmt.Errorf("it is larger than %d MiB", maxItemBytes>>20)
		}
		if f.source != "" {
			if it.Files[i].Data, err = os.ReadFile(f.source); err != nil {
				return err
			}
		}
	}
	return nil
}

// Receive is the agent's side of Send. It runs in the agent's home.
func Receive(in io.Reader) error {
	var changes Profile
	if err := json.UnmarshalRead(in, &changes); err != nil {
		return err
	}
	home, err := system.Lock(".", syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer home.Close()
	stamps := map[string]string{}
	if text, err := os.ReadFile(stampsFile); err == nil {
		_ = json.Unmarshal(text, &stamps)
	}
	for path, it := range changes {
		if err := install(path, it, stamps); err != nil {
			return err
		}
	}
	text, err := json.Marshal(stamps)
	if err == nil {
		_, err = system.WriteFile(stampsFile, text, 0o600)
	}
	return err
}

func install(path string, it *item, stamps map[string]string) error {
	if it != nil && stamps[path] == it.Stamp {
		return nil // Another launch was first.
	}
	if _, err := os.Lstat(path); err == nil && stamps[path] == "" && it != nil {
		// The account had its own, which is kept.
		kept := filepath.Join(stateFolder, "replaced", path)
		if err := errors.Join(os.RemoveAll(kept), os.MkdirAll(filepath.Dir(kept), 0o700), os.Rename(path, kept)); err != nil {
			return err
		}
	}
	delete(stamps, path)
	if err := os.RemoveAll(path); err != nil || it == nil {
		return err
	}
	for _, f := range it.Files {
		name, mode := filepath.Join(path, f.Path), fs.FileMode(0o644)
		if f.Executable {
			mode = 0o755
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, f.Data, mode)); err != nil {
			return err
		}
	}
	stamps[path] = it.Stamp
	return nil
}
