package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/warren/internal/config"
)

func init() { commands = append(commands, checkCommand) }

func checkCommand() *cobra.Command {
	// Apache's status for a bad configuration.
	const badSettings = 2
	cmd := &cobra.Command{
		Use:   "check [zoo.cfg]",
		Short: "Print the settings that serve would use, and those it would ignore",
		Long: "Check reads the file, flags and environment as serve does, and starts nothing.\n" +
			"It exits with 2 if the settings would stop the server.",
		Args: cobra.MaximumNArgs(1),
	}
	flags := config.AddFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := ""
		if len(args) == 1 {
			path = args[0]
		}
		cfg, err := config.Load(path, flags, os.Environ())
		if err != nil {
			return exitError{badSettings, err}
		}
		if err := cfg.Report(cmd.OutOrStdout()); err != nil {
			return err
		}
		for _, warning := range cfg.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
		}
		return nil
	}
	return cmd
}
