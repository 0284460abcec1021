package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"example.com/warren/internal/bench"
)

func init() { commands = append(commands, benchCommand) }

func benchCommand() *cobra.Command {
	var job bench.Job
	var asJSON bool
	command := &cobra.Command{
		Use:   "bench [mix|create|fill|watch|pause]",
		Short: "Load any ZooKeeper-protocol server and check its replies",
		Long: `Load any ZooKeeper-protocol server and check its replies. The work happens under
a new node /warren-bench-*, which is deleted afterwards.

  mix     read and write random nodes (the default)
  create  create nodes for the duration
  fill    create --nodes nodes
  watch   time one write until every connection has heard of it
  pause   write steadily while you kill the leader; report the longest gap,
          disconnects, and lost or repeated writes`,
		Example: `  warren bench --writes 0.1
  warren bench watch --connections 1000
  warren bench pause --server 127.0.0.1:2182,127.0.0.1:2183 --connections 4 --depth 1 --duration 20s`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			job.Workload = "mix"
			if len(args) > 0 {
				job.Workload = args[0]
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // A second signal skips the cleaning up.
			return job.Run(ctx, command.OutOrStdout(), asJSON)
		},
	}
	flags := command.Flags()
	flags.StringSliceVarP(&job.Servers, "server", "s", []string{"127.0.0.1:2181"}, "host:port of each server, separated by commas")
	flags.IntVar(&job.Connections, "connections", 32, "connections, dealt out among the servers")
	flags.IntVar(&job.Depth, "depth", 64, "requests in flight on each connection")
	flags.IntVar(&job.ValueSize, "size", 100, "bytes in each value")
	flags.IntVar(&job.Nodes, "nodes", 10_000, "number of nodes")
	flags.BoolVar(&job.Flat, "flat", false, "put all nodes under one parent, not a thousand under each")
	flags.Float64Var(&job.WriteShare, "writes", 0, "share of writes in the mix, from 0 to 1")
	flags.DurationVar(&job.Duration, "duration", 10*time.Second, "how long to measure")
	flags.DurationVar(&job.Warmup, "warmup", 2*time.Second, "how long to run before measuring")
	flags.DurationVar(&job.SessionTimeout, "timeout", 30*time.Second, "session timeout")
	flags.BoolVar(&job.Keep, "keep", false, "leave the nodes on the server")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	return command
}
