package main

import (
	"github.com/spf13/cobra"

	"example.com/warren/internal/config"
	"example.com/warren/internal/datatool"
	"example.com/warren/internal/state"
)

func init() { commands = append(commands, exportCommand) }

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export DIR [--from SOURCE]",
		Short: "Write a data directory from which Apache ZooKeeper starts",
		Long:  "Export writes DIR/version-2 from a stopped server or from a backup.",
		Args:  cobra.ExactArgs(1),
	}
	locate := addSiteFlags(cmd)
	from := cmd.Flags().String("from", config.DefaultDataDir, "the server's dataDir or zoo.cfg, or a backup file")
	force := cmd.Flags().Bool("force", false, "set aside a DIR/version-2 that is not empty")
	read := func(console *datatool.Console) (*state.State, error) {
		if datatool.IsBackup(*from) {
			return datatool.ReadBackup(*from, console)
		}
		site, err := locate(*from)
		if err != nil {
			return nil, err
		}
		return site.State(console)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		console := consoleOf(cmd)
		source, err := read(console)
		if err != nil {
			return err
		}
		return datatool.Export(console, source, args[0], *force)
	}
	return cmd
}
