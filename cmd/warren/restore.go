package main

import (
	"github.com/spf13/cobra"

	"example.com/warren/internal/config"
	"example.com/warren/internal/datatool"
)

func init() { commands = append(commands, restoreCommand) }

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE [DIR]",
		Short: "Prepare a stopped server to found a new ensemble from a backup",
		Long: "FILE comes from \"warren backup\". DIR is the server's dataDir or its zoo.cfg, by default " + config.DefaultDataDir + ".\n" +
			"The new ensemble has no sessions, and zxids above any that clients have seen.",
		Args: cobra.RangeArgs(1, 2),
	}
	locate := addSiteFlags(cmd)
	how := addRestartFlags(cmd, "set aside the data that the server has")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		site, err := locate(append(args, config.DefaultDataDir)[1])
		if err != nil {
			return err
		}
		return site.Restore(consoleOf(cmd), args[0], *how)
	}
	return cmd
}

func addRestartFlags(cmd *cobra.Command, forceUsage string) *datatool.Restart {
	var how datatool.Restart
	cmd.Flags().BoolVar(&how.Force, "force", false, forceUsage)
	cmd.Flags().Int64Var(&how.AboveZxid, "above-zxid", 0, "start above this `zxid` too, in case the clock is wrong")
	return &how
}
