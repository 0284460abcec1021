package datatool

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"example.com/warren/internal/apache"
	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
)

// A fact is one line of a summary.
type fact struct {
	name  string
	value any
}

type summary []fact

func summarize(image *state.Image) summary {
	var containers, ttls, quotas int
	for n := range image.Nodes() {
		switch kind, _ := apache.KindOf(n.Owner); {
		case kind == apache.Container:
			containers++
		case kind == apache.TTL:
			ttls++
		case proto.Within(n.Path, proto.QuotaPath) && strings.HasSuffix(n.Path, "/zookeeper_limits"):
			quotas++
		}
	}
	counts := image.Counts()
	return summary{
		{"zxid", hex(image.Zxid())}, {"nodes", counts.Nodes}, {"dataBytes", counts.DataBytes},
		{"ephemerals", counts.Ephemerals}, {"containers", containers}, {"ttlNodes", ttls},
		{"quotas", quotas}, {"sessions", counts.Sessions},
	}
}

func (s summary) print(w io.Writer, asJSON bool) error {
	if asJSON {
		object := map[string]any{}
		for _, f := range s {
			object[f.name] = f.value
		}
		return json.NewEncoder(w).Encode(object)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, f := range s {
		fmt.Fprintf(table, "%s\t%v\n", f.name, f.value)
	}
	return table.Flush()
}
