// Command warren is a ZooKeeper server, and the tools that go with it.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

// commands holds the subcommands. Each file of this package adds its own.
var commands []func() *cobra.Command

// exitError ends the process with a chosen status. A nil cause prints nothing.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string { return fmt.Sprint(e.cause) }
func (e exitError) Unwrap() error { return e.cause }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "warren",
		Short:         "ZooKeeper in one Go binary",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}

func main() {
	err := rootCommand().Execute()
	if err == nil {
		return
	}
	exit := exitError{status: 1, cause: err}
	errors.As(err, &exit)
	if exit.cause != nil {
		fmt.Fprintln(os.Stderr, "warren:", err)
	}
	os.Exit(exit.status)
}
