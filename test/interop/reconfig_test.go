//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"example.com/warren/internal/proto"
	"example.com/warren/test/harness"
	"example.com/warren/test/wire"
)

// TestDifferentialReconfig compares reconfig, which needs an ensemble on both sides.
func TestDifferentialReconfig(t *testing.T) {
	t.Parallel()
	// absent holds servers that never start.
	absent := map[int]string{}
	for id := 4; id <= 6; id++ {
		peer, election, client := harness.NewPort(t), harness.NewPort(t), harness.NewPort(t)
		absent[id] = fmt.Sprintf("server.%d=%s:%d:%%s;%s", id, peer.Addr(), election.Number, client.Addr())
	}
	observer := func(id int) string { return fmt.Sprintf(absent[id], "observer") }
	voter := func(id int) string { return fmt.Sprintf(absent[id], "participant") }
	withoutClientPort, _, _ := strings.Cut(observer(4), ";")
	change := func(joining, leaving any) request { return req(proto.OpReconfig, joining, leaving, nil, int64(-1)) }
	watch := req(proto.OpGetData, proto.ConfigPath, true)
	script := []request{
		change(observer(4), nil),
		req(proto.OpAuth, 0, "digest", "super:test"),
		change(observer(4), nil),
		watch,
		req(proto.OpReconfig, observer(5), nil, nil, int64(1)),
		change("nonsense", nil),
		change(withoutClientPort, nil),
		change(nil, "four"),
		change(nil, "1,2"),
		req(proto.OpReconfig, nil, nil, observer(5), int64(-1)),
		change(voter(4)+","+voter(5)+","+voter(6), nil),
		change(observer(6)+","+observer(5), "4"),
		watch,
		change(nil, "9"),
		change("", "5,6"),
	}
	want, got := playReconfig(t, harness.Apache, script), playReconfig(t, subject, script)
	for i, r := range script {
		if got[i] != want[i] {
			t.Errorf("%v\nApache: %s\n%s: %s", r, want[i], subject, got[i])
		}
	}
}

func playReconfig(t *testing.T, impl harness.Implementation, script []request) (outcomes []string) {
	e := harness.Start(t, impl, harness.Options{Members: 3, Config: []string{"reconfigEnabled=true"}, JVMFlags: []string{superDigest}})
	defer e.Kill()
	conn, err := wire.Open(harness.Leader(t, e).Addr, sessionTimeout)
	harness.Must(t, err)
	defer conn.Close()
	for _, r := range script {
		reply, err := conn.Call(r.encode())
		harness.Must(t, err)
		if impl == harness.Apache && reply.Code == proto.MarshallingError {
			reply.Code = proto.BadArguments // Apache's code for any exception in its parser.
		}
		outcome := fmt.Sprintf("%v after %d events", reply.Code, len(conn.TakeEvents()))
		if len(reply.Body) > 0 {
			d := reply.Decoder()
			text, stat := d.Text(), d.Stat()
			for _, m := range e.Members {
				text = strings.ReplaceAll(text, m.ServerSpec(), fmt.Sprint("member ", m.ID))
			}
			text = strings.ReplaceAll(text, fmt.Sprintf("version=%x", stat.Mzxid), "version=mzxid")
			outcome += fmt.Sprintf(" %q version %d aversion %d, mzxid is the reply's: %v",
				text, stat.Version, stat.Aversion, stat.Mzxid == reply.Zxid)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}
