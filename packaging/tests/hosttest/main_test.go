//go:build hosts

package hosttest

import (
	"os"
	"path/filepath"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

func TestMain(m *testing.M) { os.Exit(dt.Main(m)) }

// installed returns the absolute path of a file that `make test-hosts` installs, such as "node_modules/.bin/esbuild".
func installed(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.Abs(name)
	dt.Must(t, err)
	_, err = os.Stat(path)
	dt.Need(t, err == nil, name+", which `make test-hosts` installs")
	return path
}
