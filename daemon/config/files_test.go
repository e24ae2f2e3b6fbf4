package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// write puts files in dir, and returns the path of the main one.
func write(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "config.toml")
}

func load(t *testing.T, path string) *Config {
	t.Helper()
	c, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

const tableA, tableB = "[upstream.a]\ncommand = ['x']\n", "[upstream.b]\ncommand = ['y']\n"

func TestUpstreamFilesJoinTheMainFile(t *testing.T) {
	c := load(t, write(t, t.TempDir(), map[string]string{
		"config.toml":      "ttl = '2d'\n" + tableA,
		"upstreams/b.toml": "\uFEFF" + strings.ReplaceAll(tableB, "\n", "\r\n"),
		// None of these is part of the config.
		"upstreams/b.toml~": "?", "upstreams/.#b.toml": "?", "upstreams/c.toml/state": "?",
	}))
	if len(c.Upstreams) != 2 || c.Upstreams["b"].Command[0] != "y" || c.Upstreams["b"].TTL.Get() != 48*time.Hour {
		t.Errorf("got %+v", c.Upstreams)
	}
}

func TestErrorsInUpstreamFilesNameFileAndLine(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a", "\n" + tableA, "upstreams/a.toml:2: upstream.a: it is also at config.toml:3"},
		{"half", "[upstream.half]\ncommand = ['x']", "upstreams/half.toml:1: upstream.half: it is also at config.toml:5"},
		{"b", tableB + "wait = '1'", "upstreams/b.toml:3: upstream.b.wait: "},
		{"b", tableB + "Wait = '1s'", "upstreams/b.toml:3: upstream.b.Wait: unknown key"},
		{"b", "owner = '1234'\n" + tableB, "upstreams/b.toml:1: owner: this file may hold only the tables of [upstream.b]"},
		{"c", tableB, "upstreams/c.toml:1: upstream.b: this file may hold only the tables of [upstream.c]"},
	} {
		t.Chdir(t.TempDir())
		_, err := Load(write(t, ".", map[string]string{"config.toml": "\n\n" + tableA + "[upstream.half.write.t]", "upstreams/" + c.name + ".toml": c.text}))
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestFilesThatOthersCanWriteAreRefused(t *testing.T) {
	for _, name := range []string{"config.toml", "upstreams", "upstreams/b.toml"} {
		dir := t.TempDir()
		path := write(t, dir, map[string]string{"config.toml": "", "upstreams/b.toml": tableB})
		if err := os.Chmod(filepath.Join(dir, name), 0o775); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), name+": it is writable by others") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestChanged(t *testing.T) {
	for _, edit := range []struct {
		name, text string
		want       bool
	}{
		{"config.toml", "ttl = '2h'", false},
		{"config.toml", "# A comment.\nlend = ['/opt']\nttl=\"2h\"\n", false},
		{"config.toml", "ttl = '3h'", true},
		{"config.toml", "ttl = ", true},
		{"upstreams/b.toml", tableB + "deny = ['t']", true},
		{"upstreams/a.toml", tableA, true},
	} {
		dir := t.TempDir()
		c := load(t, write(t, dir, map[string]string{"config.toml": "ttl = '2h'", "upstreams/b.toml": tableB}))
		if write(t, dir, map[string]string{edit.name: edit.text}); c.Changed() != edit.want {
			t.Errorf("after %s became %q, Changed is not %v", edit.name, edit.text, edit.want)
		}
	}
}

func TestMakePrivateClosesOnlyFilesWithUpstreams(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, map[string]string{"config.toml": "ttl = '2h'", "upstreams/b.toml": tableB})
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := load(t, path).MakePrivate(); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]os.FileMode{"config.toml": 0o644, "upstreams/b.toml": 0o600} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode() != want {
			t.Errorf("%s: got %v, %v", name, info, err)
		}
	}
}
