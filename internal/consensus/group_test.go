package consensus

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	protobuf "google.golang.org/protobuf/proto"

	"example.com/warren/internal/entry"
	"example.com/warren/internal/proto"
	"example.com/warren/internal/roster"
	"example.com/warren/internal/store"
	"example.com/warren/internal/vfs"
)

// rig is Raft id 1 of three voters, with a machine that applies nothing and peers that the test plays.
type rig struct {
	*Group
	now         time.Duration
	outline     roster.Outline
	peerApplied uint64
	dead        string
	holdJobs    bool
	jobs        []Job
	sent        []*pb.Message
}

func (r *rig) Now() time.Duration                   { return r.now }
func (r *rig) WallMs() int64                        { return 1 + r.now.Milliseconds() }
func (r *rig) Route(raftID uint64) string           { return fmt.Sprint("s", raftID) }
func (r *rig) Answering(uint64) (uint64, bool)      { return r.peerApplied, true }
func (r *rig) Reachable(addr string, _ uint64) bool { return addr != r.dead }
func (r *rig) Delays(uint64) (roster.Delays, bool)  { return roster.Delays{}, false }
func (r *rig) Echo(string) roster.Echo              { return roster.Echo{} }
func (r *rig) MayCampaign() bool                    { return true }
func (r *rig) Outline() roster.Outline              { return r.outline }

func newRig(t *testing.T) *rig {
	st, _, err := store.Open(store.Options{FS: vfs.NewMem(), DataDir: "/data", SegmentSize: 64 << 10})
	must(err)
	t.Cleanup(func() { st.Close() })
	r := &rig{outline: roster.Outline{Cluster: 7, Index: 1, Term: 1, Rules: 1}}
	for id := range uint64(3) {
		r.outline.Membership.Seats = append(r.outline.Membership.Seats, roster.Seat{RaftID: id + 1, ServerID: id + 1, Voter: true})
	}
	env := &Env{
		Clock: r, RaftID: 1, Boot: 1, Supports: 1, Peers: r, Log: slog.New(slog.DiscardHandler), Store: st,
		Observe: func(Timing, time.Duration) {},
	}
	first := NewBlank(env)
	first.Found(r, func(io.Writer) error { return nil })
	env.Jobs[0].Work()()
	env.Clear()
	r.Group, err = NewGroup(env, Tuning{MemoryLogBytes: 1 << 20}, &Stream{}, first.Advance())
	must(err)
	r.run()
	return r
}

func (r *rig) run() {
	for busy := true; busy && r.env.Err == nil; {
		r.Advance()
		for _, letter := range r.env.Letters {
			if d := proto.NewDecoder(letter.Data); slices.Contains([]byte{kindRaft, kindAbridged}, d.Byte()) {
				r.sent = append(r.sent, r.courier.open(&d))
			}
		}
		tasks := append([]Task(nil), r.env.Tasks...)
		r.jobs = append(r.jobs, r.env.Jobs...)
		r.env.Clear()
		for _, task := range tasks {
			if n := len(task.Entries); n > 0 {
				r.outline.Index, r.outline.Term = task.Entries[n-1].Index, task.Entries[n-1].Term
			}
			if !task.Freeze {
				r.Applied(entry.Progress{Outline: r.outline})
			}
		}
		busy = len(tasks) > 0
		for ; len(r.jobs) > 0 && !r.holdJobs; r.jobs, busy = r.jobs[1:], true {
			if then := r.jobs[0].Work(); then != nil {
				then()
			}
		}
	}
}

func (r *rig) hear(m *pb.Message) {
	r.Receive("<peer", encode(m))
	r.run()
}

func encode(m *pb.Message) []byte {
	msg, err := protobuf.MarshalOptions{}.MarshalAppend(proto.AppendLong([]byte{kindRaft}, 7), m)
	must(err)
	return msg
}

func message(kind pb.MessageType, from, term uint64) *pb.Message {
	return &pb.Message{Type: &kind, From: &from, To: new(uint64(1)), Term: &term}
}

func (r *rig) lead(t *testing.T) {
	r.hear(message(pb.MsgPreVoteResp, 2, 2))
	r.hear(message(pb.MsgVoteResp, 2, 2))
	if !r.election.leads() {
		t.Fatal("it does not lead")
	}
}

func with(m *pb.Message, change func(*pb.Message)) *pb.Message {
	change(m)
	return m
}

func malformed() map[string]*pb.Message {
	far, one := new(uint64(1000)), new(uint64(1))
	appending := func(entries ...*pb.Entry) *pb.Message {
		return with(message(pb.MsgApp, 2, 5), func(m *pb.Message) { m.Index, m.LogTerm, m.Entries, m.Commit = one, one, entries, far })
	}
	return map[string]*pb.Message{
		"a commit index beyond the log": with(message(pb.MsgHeartbeat, 2, 5), func(m *pb.Message) { m.Commit = far }),
		"the same with no term":         with(message(pb.MsgHeartbeat, 2, 0), func(m *pb.Message) { m.Commit = far }),
		"a vote with no term":           message(pb.MsgVote, 2, 0),
		"from itself":                   message(pb.MsgHeartbeat, 1, 5),
		"from the library's own thread": message(pb.MsgHeartbeat, raft.LocalAppendThread, 5),
		"a term that would wrap":        message(pb.MsgHeartbeat, 2, math.MaxUint64),
		"a local message":               message(pb.MsgStorageApplyResp, 2, 5),
		"an entry out of place":         appending(&pb.Entry{Index: far, Term: one}),
		"an entry over a committed one": appending(&pb.Entry{Index: one, Term: new(uint64(5))}),
		"an entry from the future":      appending(&pb.Entry{Index: new(uint64(2)), Term: far}),
		"a change that is none":         appending(&pb.Entry{Index: new(uint64(2)), Term: one, Type: pb.EntryConfChangeV2.Enum(), Data: []byte{255}}),
		"an acknowledgement too far":    with(message(pb.MsgAppResp, 2, 2), func(m *pb.Message) { m.Index = far }),
		"a read that nobody asked for":  with(message(pb.MsgHeartbeatResp, 2, 2), func(m *pb.Message) { m.Context = []byte{1} }),
		"a snapshot of nothing":         message(pb.MsgSnap, 2, 5),
		"a batch of another stream":     with(message(pb.MsgProp, 2, 0), func(m *pb.Message) { m.Entries = []*pb.Entry{{Data: make([]byte, entry.HeaderSize)}} }),
	}
}

func TestMalformedMessagesNeverReachRaft(t *testing.T) {
	for name, m := range malformed() {
		r := newRig(t)
		r.lead(t)
		before := r.raft.Status().String()
		r.hear(m)
		if after := r.raft.Status().String(); r.env.Err != nil || len(after) != len(before) || !r.election.leads() || r.disk.last.index != 2 {
			t.Errorf("%s: error %v, log to %d, status %s", name, r.env.Err, r.disk.last.index, after)
		}
	}
}

func TestHeartbeatBeyondTheLogStopsOnlyOnTheLeadersOwnWord(t *testing.T) {
	r, heartbeat := newRig(t), malformed()["a commit index beyond the log"]
	r.hear(heartbeat)
	if r.env.Err != nil || r.election.leader != 0 {
		t.Fatalf("error %v, leader %d", r.env.Err, r.election.leader)
	}
	r.peerApplied = heartbeat.GetCommit()
	r.hear(heartbeat)
	if r.env.Err == nil || !strings.Contains(r.env.Err.Error(), "rolled back") {
		t.Errorf("error %v", r.env.Err)
	}
}

func TestNobodyLeadsATermThatItsDiskLacks(t *testing.T) {
	r := newRig(t)
	r.holdJobs = true
	r.hear(message(pb.MsgPreVoteResp, 2, 2))
	r.hear(message(pb.MsgVoteResp, 2, 2))
	r.hear(message(pb.MsgVoteResp, 3, 2))
	if r.election.leads() {
		t.Fatalf("it leads term 2 with term %d on disk", r.disk.synced.Term)
	}
	r.holdJobs = false
	r.run()
	if !r.election.leads() {
		t.Error("the votes were lost")
	}
}

func TestBatchIsSentAgainOnlyOnceItIsKnownToBeLost(t *testing.T) {
	type step struct {
		echo    roster.Echo
		applied uint64
	}
	const before, after = time.Second, 3 * time.Second
	for name, c := range map[string]struct {
		steps []step
		lost  bool
	}{
		"still queued":                    {[]step{{roster.Echo{AskedAt: before, LogEnd: 4}, 9}}, false},
		"may be in the leader's log":      {[]step{{roster.Echo{AskedAt: after, LogEnd: 4}, 3}}, false},
		"is not, though the log goes on":  {[]step{{roster.Echo{AskedAt: after, LogEnd: 4}, 3}, {roster.Echo{AskedAt: after + 1, LogEnd: 9}, 4}}, true},
		"its round was refused":           {[]step{{roster.Echo{AskedAt: after, LogEnd: 4}, 2}, {roster.Echo{AskedAt: after + 1, LogEnd: 2}, 2}}, true},
		"the first release has just seen": {[]step{{roster.Echo{AskedAt: 2*time.Second + 1}, 2}}, false},
		"and saw it long ago":             {[]step{{roster.Echo{AskedAt: after}, 2}}, true},
	} {
		env, s := &Env{Clock: &rig{now: 2 * time.Second}}, &Stream{}
		s.Submit([]byte("write"))
		s.closeBatch(env, 1)
		s.markSent(env.Now())
		for _, step := range c.steps {
			s.resendIfLost(step.echo, step.applied)
		}
		if lost := len(s.unsent()) > 0; lost != c.lost {
			t.Errorf("%s: sent again is %t", name, lost)
		}
	}
}

func FuzzReceive(f *testing.F) {
	for _, m := range malformed() {
		f.Add(true, encode(m), encode(message(pb.MsgHeartbeat, 2, 5)))
		f.Add(false, encode(message(pb.MsgHeartbeat, 2, 5)), encode(m))
	}
	f.Add(false, abridgedAppend(batchData(1, 1, 1)), encode(proposal(1, keeping)))
	f.Add(false, chunkID{7, 2, 1, 0}.appendTo(nil, kindChunkRequest), chunkID{7, 1, 1, 0}.appendTo(nil, kindChunk))
	f.Fuzz(func(t *testing.T, leads bool, first, second []byte) {
		r := newRig(t)
		if leads {
			r.lead(t)
		}
		r.Receive("s2", first)
		r.Receive("s2", second)
		for range 10 {
			r.now += TickInterval
			r.Tick()
			r.run()
		}
		if r.env.Err != nil {
			t.Fatal(r.env.Err)
		}
	})
}

func TestRaftNeverSeesABufferThatIsReused(t *testing.T) {
	env, s := &Env{Clock: &rig{}, RaftID: 1, Boot: 1, Observe: func(Timing, time.Duration) {}}, &Stream{}
	s.Submit([]byte("first"))
	s.closeBatch(env, 1)
	given := new(round).close(env, s.unsent()).GetEntries()[0].GetData()
	s.dropApplied(env, entry.Position{Boot: 1, Seq: 1})
	s.Submit([]byte("other"))
	if !bytes.HasSuffix(given, []byte("first")) {
		t.Errorf("the entry became %q", given)
	}
}

func TestFetchFollowsTheLead(t *testing.T) {
	type leaderOffer struct{ leader, term, index uint64 }
	for name, c := range map[string]struct {
		later []leaderOffer
		dead  string
		want  string
	}{
		"another snapshot":             {[]leaderOffer{{3, 6, 110}}, "", "110 from s3 for term 6"},
		"the same snapshot":            {[]leaderOffer{{3, 6, 100}}, "", "100 from s2 for term 6"},
		"the same, its source is dead": {[]leaderOffer{{3, 6, 100}}, "s2", "100 from s3 for term 6"},
		"the lead returns":             {[]leaderOffer{{3, 6, 110}, {2, 7, 100}}, "", "100 from s2 for term 7"},
		"a second loan in one term":    {[]leaderOffer{{2, 5, 110}}, "", "100 from s2 for term 5"},
	} {
		for _, diskBusy := range []bool{false, true} {
			r := newRig(t)
			r.dead, r.holdJobs = c.dead, diskBusy
			for _, o := range append([]leaderOffer{{2, 5, 100}}, c.later...) {
				r.hear(message(pb.MsgHeartbeat, o.leader, o.term))
				r.hear(with(message(pb.MsgSnap, o.leader, o.term), func(m *pb.Message) {
					m.Snapshot = raftSnapshot(o.index, 3, &r.outline.Membership)
					m.Snapshot.Data = proto.AppendLong(nil, 1000)
				}))
			}
			r.holdJobs = false
			r.run()
			r.fetcher.tick()
			got := "nothing"
			if f := r.fetcher.current; f != nil {
				got = fmt.Sprintf("%d from %s for term %d", f.snapshot.Index, f.from, f.loan.GetTerm())
			}
			if got != c.want {
				t.Errorf("%s, disk busy %t: fetching %s, want %s", name, diskBusy, got, c.want)
			}
		}
	}
}
