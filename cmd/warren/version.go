package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"example.com/warren/internal/version"
)

func init() { commands = append(commands, versionCommand) }

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Report this build",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "Warren %s\nZooKeeper version: %s\nCommit: %s\nGo: %s %s/%s\n",
				version.Release, version.Banner(), commit(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}

func commit() string {
	revision, changes := "unknown", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value
			} else if setting.Key == "vcs.modified" && setting.Value == "true" {
				changes = ", with uncommitted changes"
			}
		}
	}
	return revision + changes
}
