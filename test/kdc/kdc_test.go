//go:build interop

package kdc

import (
	"strings"
	"testing"
)

func TestLoginGetsATicket(t *testing.T) {
	k := Start(t, "alice")
	k.Login(t, "alice")
	output, err := k.command("klist").CombinedOutput()
	if err != nil || !strings.Contains(string(output), "alice@"+Realm) {
		t.Fatalf("klist: %v\n%s", err, output)
	}
}
