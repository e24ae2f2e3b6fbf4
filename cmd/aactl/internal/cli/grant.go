package cli

import "github.com/spf13/cobra"

func (a *app) grant() *cobra.Command {
	return group("grant", "Approve like plans in advance")
}
