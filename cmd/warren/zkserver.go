package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"example.com/warren/internal/admin"
	"example.com/warren/internal/auth"
	"example.com/warren/internal/config"
	"example.com/warren/internal/version"
)

func init() { commands = append(commands, zkServerCommand) }

// zkServerCommand does for zkServer.sh what needs the settings, so that the script parses no zoo.cfg.
func zkServerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "zkserver", Hidden: true}
	cmd.AddCommand(
		&cobra.Command{Use: "data-dir zoo.cfg", Args: cobra.ExactArgs(1), RunE: printDataDir},
		&cobra.Command{Use: "status zoo.cfg", Args: cobra.ExactArgs(1), RunE: printOwnMode},
		&cobra.Command{Use: "version", Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintln(cmd.OutOrStdout(), "Warren, a server for ZooKeeper, version", version.Banner())
		}})
	return cmd
}

func printDataDir(cmd *cobra.Command, args []string) error {
	cfg, err := config.Load(args[0], nil, os.Environ())
	if err != nil {
		// A server must be stoppable after a bad edit of its file.
		settings, _ := config.ReadProperties(args[0])
		if cfg = (&config.Config{DataDir: settings["dataDir"]}); cfg.DataDir == "" {
			return err
		}
	}
	fmt.Fprintln(cmd.OutOrStdout(), cfg.DataDir)
	return nil
}

func printOwnMode(cmd *cobra.Command, args []string) error {
	cfg, err := config.Load(args[0], nil, os.Environ())
	if err != nil {
		return err
	}
	secure, out := cfg.ClientAddr == "", cmd.OutOrStdout()
	host, port, _ := net.SplitHostPort(cmp.Or(cfg.ClientAddr, cfg.SecureClientAddr))
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	fmt.Fprintf(out, "Client port found: %s. Client address: %s. Client SSL: %t.\n", port, host, secure)
	reply, err := askSrvr(cmd.Context(), host, port, secure)
	mode := regexp.MustCompile(`(?m)^Mode: [a-z-]+$`).FindString(reply)
	if mode == "" {
		fmt.Fprintln(out, "Error contacting service. It is probably not running.")
		if err == nil {
			err = fmt.Errorf("the server answered %.80q; it may have no quorum", reply)
		}
		return err
	}
	fmt.Fprintf(out, "%s\n", mode)
	return nil
}

func askSrvr(ctx context.Context, host, port string, secure bool) (string, error) {
	remote := admin.Remote{Timeout: 10 * time.Second}
	if secure {
		java, err := config.LoadClient("", func(name string) string {
			if name == "CLIENT_JVMFLAGS" {
				return os.Getenv(name) + " -Dzookeeper.client.secure=true"
			}
			return os.Getenv(name)
		})
		if err != nil {
			return "", err
		}
		settingsFor, err := auth.ClientSideTLS(java.TLS)
		if err != nil {
			return "", err
		}
		remote.TLS = settingsFor(host)
	}
	return remote.Srvr(ctx, net.JoinHostPort(host, port))
}
