// Package admin is the operator's view of a running server.
package admin

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"example.com/warren/internal/config"
	"example.com/warren/internal/replica"
	"example.com/warren/internal/server"
	"example.com/warren/internal/state"
	"example.com/warren/internal/version"
)

// Source is the server that is being looked at.
type Source struct {
	Config *config.Config
	Server *server.Server
	Info   func() *replica.Info
}

const notServing = "This ZooKeeper instance is not currently serving requests\n"

// Word answers a four-letter word.
func (s *Source) Word(word string, _ io.Reader) (answer []byte, known bool) {
	if !slices.Contains([]string{"ruok", "srvr", "envi", "isro"}, word) {
		return nil, false
	}
	if !slices.Contains(s.Config.Whitelist, word) {
		return []byte(word + " is not executed because it is not in the whitelist.\n"), true
	}
	info := s.Info()
	mode := string(info.Role)
	if s.Server.ReadOnly() {
		mode = "read-only"
	}
	switch {
	case word == "ruok":
		return []byte("imok"), true
	case word == "envi":
		host, _ := os.Hostname()
		return fmt.Appendf(nil, "Environment:\nzookeeper.version=%s\nhost.name=%s\nos.name=%s\nos.arch=%s\n",
			version.Banner(), host, runtime.GOOS, runtime.GOARCH), true
	case word == "isro" && mode == "":
		return []byte("null"), true
	case word == "isro" && mode == "read-only":
		return []byte("ro"), true
	case word == "isro":
		return []byte("rw"), true
	case mode == "":
		return []byte(notServing), true
	}
	var zxid int64
	var nodes, outstanding int
	s.Server.View(func(st *state.State) { zxid, nodes = st.Zxid(), st.Counts().Nodes })
	for _, c := range s.Server.Connections() {
		outstanding += c.Outstanding
	}
	recent := s.Server.Traffic().Recent
	return fmt.Appendf(nil, "Zookeeper version: %s\nLatency min/avg/max: %d/%.4f/%d\nReceived: %d\nSent: %d\n"+
		"Connections: %d\nOutstanding: %d\nZxid: 0x%x\nMode: %s\nNode count: %d\n", version.Banner(),
		recent.Latency.Min.Milliseconds(), recent.Latency.Sum.Seconds()*1000/float64(max(recent.Latency.Count, 1)),
		recent.Latency.Max.Milliseconds(), recent.Received, recent.Sent, s.Server.Clients(), outstanding, zxid, mode, nodes), true
}
