package manual

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestPages(t *testing.T) {
	run := func(*cobra.Command, []string) {}
	root := &cobra.Command{Use: "tool", Short: "Does things", Long: "Shows <U+001B> and *stars* as text.\n\nSets:\n  one   the first\n  two   the second"}
	root.PersistentFlags().Bool("json", false, "print JSON")
	add := &cobra.Command{Use: "add NAME", Short: "Add one", Run: run}
	add.Flags().String("file", "a.toml", "read `FILE`")
	root.AddCommand(add, &cobra.Command{Use: "list", Short: "List all", Run: run}, &cobra.Command{Use: "secret", Hidden: true, Run: run})
	dir := t.TempDir()
	if err := Write(root, dir, "8", "1.2"); err != nil {
		t.Fatal(err)
	}
	pages := map[string][]string{
		"tool":      {`"8" "" "AgentApprovals 1.2"`, "Shows <U+001B> and *stars* as text.", "  one   the first\n  two   the second\n", "\\fBadd\\fP\nAdd one"},
		"tool-add":  {"tool add NAME", "\\fB--file FILE\\fP\nread FILE (default a.toml)", "\\fB--json\\fP\n", "tool(8)"},
		"tool-list": {"\\fB--json\\fP\n"},
	}
	if files, _ := os.ReadDir(dir); len(files) != len(pages) {
		t.Errorf("wrote %v, want %d pages", files, len(pages))
	}
	for name, parts := range pages {
		page := unzip(t, filepath.Join(dir, name+".8.gz"))
		for _, part := range parts {
			if !strings.Contains(page, part) {
				t.Errorf("%q is missing from:\n%s", part, page)
			}
		}
	}
}

func unzip(t *testing.T, path string) string {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	zip, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(zip)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
