package main

import (
	"github.com/spf13/cobra"

	"example.com/warren/internal/datatool"
)

func init() { commands = append(commands, inspectCommand) }

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect DIR",
		Short: "Verify a stopped server's files, and print a summary, the log or the tree",
		Long: "DIR is a dataDir, a zoo.cfg or a backup file. Where Warren has no data, Apache's is read.\n" +
			"Inspect changes nothing. It exits with 1 if a file is damaged.",
		Args: cobra.ExactArgs(1),
	}
	locate := addSiteFlags(cmd)
	var view datatool.View
	cmd.Flags().BoolVar(&view.Log, "log", false, "print the changes since the newest snapshot, one a line")
	cmd.Flags().BoolVar(&view.Tree, "tree", false, "print the nodes, one a line")
	cmd.Flags().StringVar(&view.Path, "path", "", "print only the subtree at `PATH`; implies --tree")
	cmd.Flags().BoolVar(&view.JSON, "json", false, "print each line as a JSON object")
	cmd.MarkFlagsMutuallyExclusive("log", "tree")
	cmd.MarkFlagsMutuallyExclusive("log", "path")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		view.Tree = view.Tree || view.Path != ""
		if datatool.IsBackup(args[0]) {
			return datatool.InspectBackup(consoleOf(cmd), args[0], view)
		}
		site, err := locate(args[0])
		if err != nil {
			return err
		}
		return site.Inspect(consoleOf(cmd), view)
	}
	return cmd
}
