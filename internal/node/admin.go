package node

import (
	"time"

	"example.com/warren/internal/admin"
	"example.com/warren/internal/auth"
)

func (n *Node) adminSource(authenticator *auth.Authenticator) *admin.Source {
	return &admin.Source{
		Config: n.cfg, Server: n.Server, Auth: authenticator, Timings: &n.timings, Log: n.log, Started: time.Now(),
		Info: n.Info, Sizes: n.store.Sizes, WithReplica: n.WithReplica,
	}
}
