//go:build recipes || system

package recipetest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	dt "agentapprovals/daemon/tests/daemontest"
)

// Recipe returns the text of a shipped recipe.
func Recipe(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../recipes/" + name + ".toml")
	dt.Must(t, err)
	return string(text)
}

// Documented returns the commands in a recipe's comments that start with one of the prefixes, so that tests run what users are told to.
func Documented(t testing.TB, name string, prefixes ...string) (commands []string) {
	t.Helper()
	for line := range strings.SplitSeq(Recipe(t, name), "\n") {
		for _, prefix := range prefixes {
			if strings.HasPrefix(line, "#   "+prefix) {
				commands = append(commands, strings.TrimPrefix(line, "#   "))
			}
		}
	}
	if commands == nil {
		t.Fatalf("the recipe %s has no command that starts with %q", name, prefixes)
	}
	return commands
}

// Tool returns the path of a program that prepare.sh installs.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.Abs("../../../.cache/tools/bin/" + name)
	dt.Must(t, err)
	_, err = os.Stat(path)
	dt.Need(t, err == nil, name+", which `make test-recipes` installs")
	return path
}
