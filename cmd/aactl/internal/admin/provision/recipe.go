package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentapprovals/cmd/aactl/internal/admin/system"
	"agentapprovals/daemon/config/configfile"
)

// recipeFolder is beside this program: under /usr for a package, and under /usr/local after `make install`.
func recipeFolder() string {
	self, _ := os.Executable() // Without it, no recipe is found.
	return filepath.Join("/", self, "../../share/agentapprovals/recipes")
}

// Recipes returns the names of the recipes that are installed.
func Recipes() (names []string) {
	entries, _ := os.ReadDir(recipeFolder()) // There may be none.
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".toml"); ok {
			names = append(names, name)
		}
	}
	return names
}

// recipeFile returns the file that --recipe means. A plain name never means a file in the working folder, which an agent may have written.
func recipeFile(given string) (string, error) {
	switch names := Recipes(); {
	case strings.Contains(given, "/") || strings.HasSuffix(given, ".toml"):
		return given, nil
	case !slices.Contains(names, given):
		return "", fmt.Errorf("there is no recipe %s among those installed (%s); for a file of that name, write ./%[1]s", given, strings.Join(names, ", "))
	}
	return filepath.Join(recipeFolder(), given+".toml"), nil
}

// readRecipe returns a recipe's validated table, as that of the named upstream.
func readRecipe(ctx context.Context, path, upstream string) (*system.Table, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the recipe: %w", err)
	}
	if text += "\n"; strings.Contains(text, "\r\n") {
		text = strings.TrimSuffix(text, "\n") + "\r\n"
	}
	file := configfile.File{Path: path, Text: []byte(text)}
	tables, err := system.ParseTables(file)
	for name, table := range tables {
		if err != nil || !system.Config(file.Text).Without(name).IsBlank() {
			break
		}
		// The command line can give the address that a recipe lacks, so such a recipe is checked later.
		if len(table.Actions)+len(table.Command) > 0 || table.URL+table.Git != "" {
			if err := system.CheckFile(ctx, path, file.Text); err != nil {
				return nil, err
			}
		}
		if table.File.Text = system.Config(file.Text).Renamed(name, upstream); !table.IsTableOf(upstream) {
			table.File.Text, err = table.Values.Text(upstream)
		}
		return table, err
	}
	// The daemon's program names the line.
	if err := system.CheckFile(ctx, path, file.Text); err != nil {
		return nil, err
	}
	return nil, errors.New(path + " is no recipe: a recipe holds the [upstream.NAME] tables of one upstream, and nothing else")
}
