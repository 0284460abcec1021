package main

import (
	"github.com/spf13/cobra"

	"example.com/warren/internal/datatool"
)

func init() { commands = append(commands, importCommand) }

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [--check] DIR",
		Short: "Check Apache ZooKeeper's files, or have serve adopt them again",
		Long: "Serve adopts Apache's files by itself on its first start; --check is the dry run.\n" +
			"Without --check, the next start adopts them even if Warren has run here before.\n" +
			"DIR is the server's dataDir or its zoo.cfg. Apache's files are never changed.",
		Args: cobra.ExactArgs(1),
	}
	locate := addSiteFlags(cmd)
	check := cmd.Flags().Bool("check", false, "only read the files and print what they hold")
	force := cmd.Flags().Bool("force", false, "set aside the data that Warren has here")
	cmd.MarkFlagsMutuallyExclusive("check", "force")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		site, err := locate(args[0])
		if err != nil {
			return err
		}
		if *check {
			return site.CheckImport(consoleOf(cmd))
		}
		return site.Import(consoleOf(cmd), *force)
	}
	return cmd
}

// addSiteFlags returns a function that finds a server's files from its dataDir or zoo.cfg.
func addSiteFlags(cmd *cobra.Command) func(path string) (datatool.Site, error) {
	logDir := cmd.Flags().String("data-log-dir", "", "the server's dataLogDir, if it has one and no zoo.cfg is named")
	return func(path string) (datatool.Site, error) { return datatool.Locate(path, *logDir) }
}

func consoleOf(cmd *cobra.Command) *datatool.Console {
	return &datatool.Console{Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr()}
}
