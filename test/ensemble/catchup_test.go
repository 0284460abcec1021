package ensemble

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/store"
	"example.com/warren/test/harness"
	"example.com/warren/test/wire"
)

const installedSnapshot = "installed a snapshot from the leader"

func TestLaggingMemberCatchesUpFromTheLog(t *testing.T) {
	t.Parallel()
	e := startThree(t)
	_, others := roles(t, e)
	load := startLoad(t, e.Members...)
	others[0].Kill()
	load.awaitProgress()
	must(t, e.Start())
	load.finish(e.Members...)
	if strings.Contains(others[0].Log(), installedSnapshot) {
		t.Error("a few writes took a whole snapshot")
	}
}

func TestLaggingMemberCatchesUpByAStreamedSnapshot(t *testing.T) {
	t.Parallel()
	e := startThree(t)
	// The founder keeps all of its log for a while after the others have fetched its snapshot.
	for _, m := range e.Members {
		must(t, m.Restart())
	}
	leader, others := roles(t, e)
	load := startLoad(t, e.Members...)
	others[0].Kill()
	// More than the log in memory holds, and random so that the file takes many chunks.
	c, data := open(t, leader), make([]byte, 1_000_000)
	for i := range 14 {
		rand.Read(data)
		do(t, c, wire.Create(fmt.Sprint("/big", i), data, proto.ModePersistent))
	}
	must(t, e.Start())
	load.finish(e.Members...)
	if !strings.Contains(others[0].Log(), installedSnapshot) {
		t.Error("no snapshot was sent")
	}
	must(t, others[0].Restart())
	expectData(t, "/big13", string(data), others[0])
}

func TestWipedMemberRejoinsAndVotes(t *testing.T) {
	t.Parallel()
	e := startThree(t)
	leader, others := roles(t, e)
	create(t, leader, "/a", "kept")
	must(t, others[0].Wipe())
	must(t, e.Start())
	leader.Kill()
	expectData(t, "/a", "kept", others...)
}

func TestWipingAllThreeInTurnLosesNothing(t *testing.T) {
	t.Parallel()
	e := startThree(t)
	load := startLoad(t, e.Members...)
	leader, others := roles(t, e)
	for _, m := range append(others, leader) {
		must(t, m.Wipe())
		must(t, e.Start())
		load.awaitProgress()
	}
	load.finish(e.Members...)
}

func TestTwoOfFiveWipedAtOnceRejoin(t *testing.T) {
	t.Parallel()
	e := start(t, harness.Options{Members: 5})
	leader, others := roles(t, e)
	create(t, leader, "/a", "kept")
	must(t, others[0].Wipe())
	must(t, others[1].Wipe())
	// With no quorum until both have appeared, the next leader meets them together.
	others[2].Kill()
	awaitNotServing(t, leader)
	launch(t, others[0], others[1])
	awaitNotServing(t, others[0])
	awaitNotServing(t, others[1])
	must(t, e.Start())
	leader.Kill()
	others[2].Kill()
	expectData(t, "/a", "kept", others[0], others[1], others[3])
}

// The write is on the leader and on the member that loses its disk. Were that one
// to vote, it would elect the third, which lacks the write.
func TestWipedMemberDoesNotElectOneThatLacksAWrite(t *testing.T) {
	t.Parallel()
	e := startThree(t)
	leader, others := roles(t, e)
	others[0].Kill()
	create(t, leader, "/a", "kept")
	leader.Kill()
	must(t, others[1].Wipe())
	setLines(t, others[1], append(voterLines(e.Members...), "initLimit=1")...)
	launch(t, others...)
	harness.Eventually(t, "the wiped member to say why it waits", func() bool {
		return strings.Contains(others[1].Log(), "waits for a leader to take it in")
	})
	awaitNotServing(t, others[0])
	must(t, e.Start())
	expectData(t, "/a", "kept", e.Members...)
}

func TestMemberRestoredFromAnOldCopyStops(t *testing.T) {
	t.Parallel()
	e := startThree(t)
	victim, copied := e.Members[0], filepath.Join(e.Dir, "copy")
	victim.Kill()
	must(t, os.CopyFS(copied, os.DirFS(victim.DataDir)))
	for i := range 2 {
		must(t, victim.Restart())
		create(t, victim, fmt.Sprint("/a", i), "kept")
	}
	e.Kill() // A new leader does not remember what the victim once acknowledged.
	must(t, os.RemoveAll(victim.DataDir))
	must(t, os.Rename(copied, victim.DataDir))
	launch(t, e.Members...)
	awaitRefusal(t, victim, "rolled back", "rebuild itself from its peers")
	must(t, victim.Wipe())
	must(t, e.Start())
	expectData(t, "/a1", "kept", victim)
}

func TestDivergedMemberStopsAndSaysSo(t *testing.T) {
	t.Parallel()
	e := startThree(t)
	victim := e.Members[0]
	create(t, victim, "/a", "the true data")
	victim.Kill()
	st, recovered, err := store.Open(store.Options{DataDir: filepath.Join(victim.DataDir, "warren")})
	must(t, err)
	for _, entry := range recovered.Entries {
		entry.Data = bytes.ReplaceAll(entry.GetData(), []byte("the true data"), []byte("a forged copy"))
	}
	must(t, st.Append(recovered.Hard, recovered.Entries))
	must(t, st.Close())
	for range 2 { // The verdict outlasts a restart.
		launch(t, victim)
		awaitRefusal(t, victim, "diverged", "rebuild itself from its peers")
	}
	must(t, victim.Wipe())
	must(t, e.Start())
	expectData(t, "/a", "the true data", e.Members...)
}
