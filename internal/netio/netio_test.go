package netio

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestEagerTakesWhatFitsAndNeverWaits(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	far, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer far.Close()

	eager, piece := NewEager(near), bytes.Repeat([]byte("0123456"), 10_000)
	var taken []byte
	for n := eager.TryWrite(piece); n > 0; n = eager.TryWrite(piece) {
		taken = append(taken, piece[:n]...)
	}
	near.Close()
	if n := eager.TryWrite(piece); n != 0 {
		t.Errorf("a closed socket took %d bytes", n)
	}
	if got, err := io.ReadAll(far); err != nil || len(got) == 0 || !bytes.Equal(got, taken) {
		t.Fatalf("%d bytes were taken and %d came: %v", len(taken), len(got), err)
	}
}

// scriptedListener fails with each error in turn. A nil one is a connection.
type scriptedListener struct {
	net.Listener
	errs []error
}

func (l *scriptedListener) Accept() (net.Conn, error) {
	err := l.errs[0]
	l.errs = l.errs[1:]
	return nil, err
}

func TestAcceptLoopOutlastsALackOfDescriptors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		served := 0
		AcceptLoop(&scriptedListener{errs: []error{nil, syscall.EMFILE, syscall.EMFILE, nil, net.ErrClosed}},
			slog.New(slog.NewTextHandler(&log, nil)), func(net.Conn) { served++ })
		if served != 2 || strings.Count(log.String(), "too many open files") != 1 {
			t.Fatalf("served %d and logged %q", served, &log)
		}
	})
}

func TestThrottledLogSaysHowMuchItLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		throttled := ThrottledLog{Log: slog.New(slog.NewTextHandler(&log, nil)), PerSecond: 2}
		for range 10 {
			throttled.Warn("early")
		}
		time.Sleep(time.Second)
		throttled.Warn("late")
		if strings.Count(log.String(), "early") != 2 || !strings.HasSuffix(log.String(), "msg=late linesLeftOut=8\n") {
			t.Fatalf("logged %q", &log)
		}
	})
}
