package harness

import (
	"net"
	"strings"
	"testing"
)

func TestReservedPortIsFreeToListenOnAndClaimed(t *testing.T) {
	port := NewPort(t)
	l, err := net.Listen("tcp", port.Addr())
	Must(t, err)
	l.Close()
	if claim, err := net.ListenPacket("udp", port.Addr()); err == nil {
		claim.Close()
		t.Error("a reserved port was claimed again")
	}
}

func TestFailedStartIsReportedWithItsLog(t *testing.T) {
	t.Setenv("WARREN_BIN", "/bin/echo")
	_, err := Launch(Warren, Options{})
	if err == nil || !strings.Contains(err.Error(), "it ended") || !strings.Contains(err.Error(), "zoo.cfg") {
		t.Fatalf("got %v", err)
	}
}
