package git_test

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
	"agentapprovals/export/git/remote"
	"agentapprovals/gate"
)

// zeros returns a pack with one blob, whose header claims a size and whose content has another.
func zeros(claimed, size int) []byte {
	pack := bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x01")
	pack.Write(binary.AppendUvarint([]byte{0xB0 | byte(claimed&15)}, uint64(claimed>>4)))
	content, _ := zlib.NewWriterLevel(pack, zlib.BestSpeed)
	_, _ = content.Write(make([]byte, size))
	content.Close()
	sum := sha1.Sum(pack.Bytes())
	return append(pack.Bytes(), sum[:]...)
}

func TestBadPushIsRefusedAndLeavesNothing(t *testing.T) {
	r := start(t, `max_pack = "1MiB"`)
	object := func(kind, content string) string {
		return strings.TrimSpace(string(r.feed(strings.NewReader(content), "hash-object", "-w", "--literally", "--stdin", "-t", kind)))
	}
	commitOf := func(entries string) string {
		tree := strings.TrimSpace(string(r.feed(strings.NewReader(entries), "mktree")))
		return r.work.Git("commit-tree", "-p", r.first, "-m", "Odd", tree)
	}
	good := r.work.Commit("page", "1\n")
	pack, blob := r.pack(good), object("blob", "x")
	large := r.work.Commit("photo", noise(2<<20))
	flipped := slices.Clone(pack)
	flipped[len(flipped)/2] ^= 0xFF
	dotGit := commitOf("100644 blob " + blob + "\t.git\n")
	bomb := commitOf("100644 blob " + blob + "\tfile\n")
	for range 9 {
		var entries string
		for i := range 10 {
			entries += fmt.Sprintf("040000 tree %s\t%d\n", r.work.ID(bomb+"^{tree}"), i)
		}
		bomb = commitOf(entries)
	}
	to := func(commit string) []remote.Update { return []remote.Update{{Ref: mainRef, Old: r.first, New: commit}} }

	for name, c := range map[string]struct {
		pack    []byte
		updates []remote.Update
		code    gate.Code
		says    string
	}{
		"over the limit":    {r.pack(large), to(large), gate.CodeLimit, "larger than the limit of 1.0 MiB"},
		"damaged":           {flipped, to(good), gate.CodeInvalid, "corrupt"},
		"cut short":         {pack[:len(pack)-30], to(good), gate.CodeInvalid, "corrupt"},
		"not a pack":        {[]byte("hello, and more than a header"), to(good), gate.CodeInvalid, "corrupt"},
		"without its tree":  {r.feed(strings.NewReader(good+"\n"), "pack-objects", "--stdout"), to(good), gate.CodeInvalid, "corrupt"},
		"with .git":         {r.pack(dotGit), to(dotGit), gate.CodeInvalid, "unsafe"},
		"a billion paths":   {r.pack(bomb), to(bomb), gate.CodeLimit, "limit"},
		"a file of 100 GiB": {zeros(100<<30, 100), to(good), gate.CodeLimit, "larger than the limit of 512 MiB"},
		"65 MiB of zeros":   {zeros(65<<20, 65<<20), to(good), gate.CodeLimit, "times the size of its pack"},
		"a false old value": {pack, []remote.Update{{Ref: mainRef, New: good}}, gate.CodeDrift, "has moved"},
		"an expression":     {pack, to(good + "~0"), gate.CodeInvalid, "whole object ID"},
		"a ref twice":       {pack, append(to(good), to(good)...), gate.CodeInvalid, "each ref once"},
		"an odd name":       {pack, []remote.Update{{Ref: remote.Heads + "$(reboot)", New: good}}, gate.CodeInvalid, "is refused"},
		"no ref":            {pack, []remote.Update{}, gate.CodeLimit, "1 to 1000 refs"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := r.send(c.pack, c.updates...)
			contains(t, dt.WantCode(t, err, c.code).Message, c.says)
		})
	}
	r.awaitNothingHeld()
	_, err := r.send(pack, to(good)...)
	dt.Must(t, err)
}

func TestNameCannotLeaveAPrefix(t *testing.T) {
	t.Parallel()
	inside, outside := dt.NewRemote(t, dt.Self()), dt.NewRemote(t, dt.Self())
	folder := filepath.Dir(inside.Dir)
	dt.Must(t, os.Symlink(outside.Dir, folder+"/link.git"))
	d := dt.Start(t, fmt.Sprintf("[upstream.forge]\ngit = %q\n", folder+"/")+inside.Config("site"))
	a := d.Agent("a")
	list := func(upstream, repo string) (string, error) {
		var out bytes.Buffer
		err := a.Stream(ctx, upstream, remote.ToolFetch, fmt.Appendf(nil, `{"repo":%q,"service":"refs"}`, repo), nil, &out, nil)
		return out.String(), err
	}
	refs, err := list("forge", "site")
	dt.Must(t, err)
	contains(t, refs, inside.ID("main"))
	dt.Must(t, d.Reviewer.CheckAccess(ctx, "forge"))

	up := "../" + filepath.Base(filepath.Dir(outside.Dir)) + "/site"
	for _, repo := range []string{"", up, "site/../" + up, outside.Dir, "%2e%2e/x", "link", "site.git", "site/", "-x", "~root"} {
		_, err := list("forge", repo)
		dt.WantCode(t, err, gate.CodeInvalid)
	}
	_, err = list("site", "more")
	dt.WantCode(t, err, gate.CodeInvalid)
	_, err = list("forge", "missing")
	dt.WantCode(t, err, gate.CodeUnavailable)
	mirrors, _ := filepath.Glob(filepath.Join(d.State, "upstreams/forge/mirrors/*"))
	want(t, "the number of mirrors", len(mirrors), 1)
}
