package bench

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"path"
	"strings"
	"testing"
	"time"

	"example.com/warren/internal/proto"
)

// Offsets in a reply's frame. Those in the Stat count from the end.
const (
	xidAt, zxidAt, codeAt, dataAt               = 0, 4, 12, 20
	mzxidFromEnd, versionFromEnd, lengthFromEnd = 60, 36, 16
)

func TestEveryWorkloadRuns(t *testing.T) {
	for _, workload := range []string{"mix", "create", "fill", "watch", "pause"} {
		t.Run(workload, func(t *testing.T) {
			job := Job{Workload: workload, Shape: Shape{Nodes: 50, ValueSize: 100}, Load: smallLoad(startEcho(t))}
			var got map[string]any
			// A starved machine may answer nothing in so short a time.
			for requests := 0.0; requests == 0; job.Duration *= 2 {
				var out strings.Builder
				must(t, job.Run(t.Context(), &out, true))
				must(t, json.Unmarshal([]byte(out.String()), &got))
				requests = got["requests"].(float64)
			}
			_, hasGap := got["longest_gap_ns"]
			if got["workload"] != workload || got["per_second"].(float64) <= 0 || hasGap != (workload == "pause") {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestValuesOfEverySizePass(t *testing.T) {
	// The largest overfills both directions of the socket, unless the driver reads while it writes.
	for _, size := range []int{0, 1, 7, 8, 9, 16, 500_000} {
		load := smallLoad(startEcho(t))
		load.Connections, load.Depth = 1, 64
		_, err := filled(t, Shape{Nodes: 3, ValueSize: size}, load).Mix(t.Context(), load)
		must(t, err)
	}
}

func TestEveryByteOfAValueIsChecked(t *testing.T) {
	value := appendValue(nil, 5, 77, 100)
	if !validValue(value, 5) || validValue(value, 6) {
		t.Error("a value must be valid for its own node alone")
	}
	for i := range value {
		value[i] ^= 1
		if validValue(value, 5) {
			t.Errorf("a change to byte %d went unseen", i)
		}
		value[i] ^= 1
	}
}

func TestWrongRepliesAreCaught(t *testing.T) {
	put := func(at int, v int32) func([]byte) []byte {
		return func(f []byte) []byte { proto.PutInt(f[(at+len(f))%len(f):], v); return f }
	}
	for _, c := range []struct {
		want   string
		op     proto.Op
		damage func([]byte) []byte
	}{
		{"xid 1 came instead", proto.OpGetData, put(xidAt, 1)},
		{"refused with NoNode", proto.OpGetData, put(codeAt, int32(proto.NoNode))},
		{"zxid went back", proto.OpGetData, put(zxidAt+4, 0)},
		{"data that nobody wrote", proto.OpGetData, func(f []byte) []byte { f[dataAt+50]++; return f }},
		{"99 bytes of data", proto.OpGetData, put(dataAt-4, 99)},
		{"version 0, after", proto.OpGetData, put(-versionFromEnd, 0)},
		{"version 1, after", proto.OpSetData, put(-versionFromEnd, 1)},
		{"the write has zxid", proto.OpSetData, put(-mzxidFromEnd+4, 1)},
		{"dataLength 3", proto.OpSetData, put(-lengthFromEnd, 3)},
		{"malformed", proto.OpSetData, func(f []byte) []byte { return f[:len(f)-1] }},
		{"malformed", proto.OpGetData, func(f []byte) []byte { return append(f[:len(f):len(f)], 0) }},
		{"unexpected event", proto.OpGetData, put(xidAt, proto.XidEvent)},
	} {
		t.Run(c.want, func(t *testing.T) {
			writes := 0
			load := smallLoad(startProxy(t, func(op proto.Op, _ string, frame []byte) []byte {
				if op == proto.OpSetData {
					writes++
				}
				if op == c.op && writes > 3 {
					return c.damage(frame)
				}
				return frame
			}))
			load.Connections, load.Duration = 1, time.Minute
			_, err := filled(t, Shape{Nodes: 1, ValueSize: 100}, load).Mix(t.Context(), load)
			if !errors.Is(err, ErrWrongReply) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestMissingEventIsCaught(t *testing.T) {
	for _, lose := range []bool{false, true} {
		load := smallLoad(startProxy(t, func(_ proto.Op, _ string, frame []byte) []byte {
			if lose && isEvent(frame) {
				return frame[:0]
			}
			return frame
		}))
		set, fire, err := filled(t, Shape{Nodes: 20, ValueSize: 10}, load).WatchAll(t.Context(), load, func() {})
		if errors.Is(err, ErrWrongReply) != lose || set.Requests != 20 || fire.Requests != 20 {
			t.Errorf("losing events %v: set %d, fired %d, %v", lose, set.Requests, fire.Requests, err)
		}
	}
}

func TestInterruptedJobDeletesAllThatItCreated(t *testing.T) {
	for _, workload := range []string{"create", "fill"} {
		ctx, interrupt := context.WithCancel(t.Context())
		nodes := map[string]bool{}
		load := smallLoad(startProxy(t, func(op proto.Op, node string, frame []byte) []byte {
			switch op {
			case proto.OpCreate:
				if nodes[node] = true; len(nodes) == 200 {
					interrupt()
				}
			case proto.OpDelete:
				for other := range nodes {
					if path.Dir(other) == node {
						t.Errorf("%s was deleted before %s", node, other)
					}
				}
				delete(nodes, node)
			}
			return frame
		}))
		load.Duration = time.Minute
		err := Job{Workload: workload, Shape: Shape{Nodes: 3000}, Load: load}.Run(ctx, io.Discard, false)
		if !errors.Is(err, context.Canceled) || len(nodes) > 0 {
			t.Errorf("%s: %v, and %d nodes are left", workload, err, len(nodes))
		}
	}
}

func TestPauseCountsWhatWritersFelt(t *testing.T) {
	const stall = 50 * time.Millisecond // longer than the load
	for name, c := range map[string]struct {
		cut  bool
		skew int32
		want Outage
	}{
		"stall":            {false, 0, Outage{}},
		"cut":              {true, 0, Outage{Disconnects: 1}},
		"unanswered, gone": {true, -1, Outage{Disconnects: 1}},
		"lost":             {true, -2, Outage{Disconnects: 1, Lost: 1}},
		"repeated":         {true, 1, Outage{Disconnects: 1, Repeated: 1}},
		"applied twice":    {false, 1, Outage{Repeated: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			hit := false
			load := smallLoad(startProxy(t, func(op proto.Op, _ string, frame []byte) []byte {
				if op != proto.OpSetData && op != proto.OpGetData {
					return frame
				}
				if !hit {
					hit = true
					time.Sleep(stall)
					if c.cut {
						return nil
					}
				}
				version := frame[len(frame)-versionFromEnd:]
				d := proto.NewDecoder(version)
				proto.PutInt(version, d.Int()+c.skew)
				return frame
			}))
			load.Connections, load.Depth = 1, 1
			_, got, err := filled(t, Shape{Nodes: 1}, load).Pause(t.Context(), load, nil)
			must(t, err)
			if got.LongestGap < stall {
				t.Errorf("a stall of %v was measured as %v", stall, got.LongestGap)
			}
			if got.LongestGap = 0; got != c.want || (got.Err() != nil) != (got.Lost+got.Repeated > 0) {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestElectionsAreCounted(t *testing.T) {
	load := smallLoad(startProxy(t, func(op proto.Op, _ string, frame []byte) []byte {
		if op == proto.OpCreate || op == proto.OpCloseSession {
			proto.PutInt(frame[zxidAt:], 2)
		}
		return frame
	}))
	tree, err := NewTree(Shape{Nodes: 5})
	must(t, err)
	if result, err := tree.Fill(t.Context(), load); err != nil || result.Elections != 2 {
		t.Errorf("%d elections, %v", result.Elections, err)
	}
}

func TestBadJobsAreRefusedBeforeConnecting(t *testing.T) {
	for want, spoil := range map[string]func(*Job){
		"unknown workload": func(j *Job) { j.Workload = "read" },
		"no server":        func(j *Job) { j.Servers = []string{" "} },
		"connections must": func(j *Job) { j.Connections = 0 },
		"depth must":       func(j *Job) { j.Depth = -1 },
		"write share must": func(j *Job) { j.WriteShare = math.NaN() },
		"nodes must":       func(j *Job) { j.Nodes = 0 },
		"value size must":  func(j *Job) { j.ValueSize = -1 },
		"duration must":    func(j *Job) { j.Duration = 0 },
	} {
		job := Job{Workload: "mix", Shape: Shape{Nodes: 1}, Load: smallLoad(startProxy(t, func(proto.Op, string, []byte) []byte {
			t.Error("a request was sent")
			return nil
		}))}
		spoil(&job)
		if err := job.Run(t.Context(), io.Discard, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// pumping returns a function that makes n requests on one pipelined connection.
func pumping(t testing.TB) func(n int) {
	load := smallLoad(startEcho(t))
	load.Connections, load.Depth = 1, 64
	c, err := filled(t, Shape{Nodes: 2000, ValueSize: 100}, load).gather(t.Context(), load)
	must(t, err)
	t.Cleanup(c.close)
	s := c.sessions[0]
	next := s.randomRequests(0.1)
	return func(n int) {
		must(t, s.pump(t.Context(), func() (request, bool) {
			r, _ := next()
			n--
			return r, n >= 0
		}))
	}
}

func TestRequestsDoNotAllocate(t *testing.T) {
	pump := pumping(t)
	if allocations := testing.AllocsPerRun(10, func() { pump(2000) }); allocations > 5 {
		t.Errorf("%v allocations for 2000 requests", allocations)
	}
}

func BenchmarkDriverAndEcho(b *testing.B) {
	pump := pumping(b)
	b.ResetTimer()
	pump(b.N)
}
