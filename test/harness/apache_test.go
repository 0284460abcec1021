//go:build interop

package harness

import (
	"testing"
	"time"

	"example.com/warren/internal/proto"
	"example.com/warren/test/wire"
)

func TestApacheKeepsDataUntilWiped(t *testing.T) {
	m := StartApache(t, Options{}).Members[0]
	call := func(r wire.Request, want proto.Code) {
		t.Helper()
		c, err := wire.Open(m.Addr, 30*time.Second)
		Must(t, err)
		defer c.Close()
		reply, err := c.Call(r)
		if err != nil || reply.Code != want {
			t.Fatalf("%v: %v, %v; want %v", r.Op, reply.Code, err, want)
		}
	}
	call(wire.Create("/a", nil, proto.ModePersistent), proto.OK)
	Must(t, m.Restart())
	call(wire.Exists("/a", false), proto.OK)
	Must(t, m.Wipe())
	Must(t, m.Restart())
	call(wire.Exists("/a", false), proto.NoNode)
}
