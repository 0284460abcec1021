package store

import (
	"bytes"
	"fmt"

	"go.etcd.io/raft/v3/raftpb"
)

// scanned is what scanSegment learns about the end of a segment.
type scanned struct {
	end      int64 // of the whole records
	synced   int64 // what the last of them vouches for
	tornEnd  int64 // where the remains of a torn write end; end if there are none
	size     int64 // the length that the file is known to have had
	unsealed bool
}

// scanSegment visits the whole records in a segment's bytes, and fails unless
// a crash can explain whatever follows them.
func scanSegment(seg segment, file []byte, visit func(h recordHeader, body []byte) error) (scanned, error) {
	found := scanned{end: sectorSize, synced: sectorSize, size: seg.Size}
	if !bytes.HasPrefix(file, seg.header()) {
		return found, &flaw{0, "the header is damaged or belongs to another segment"}
	}
	for seg.End == 0 || found.end < seg.End {
		h, ok := headerAt(file, found.end, seg.Salt)
		if !ok {
			break
		}
		body, ok := h.body(file)
		if !ok {
			break
		}
		if err := visit(h, body); err != nil {
			return found, err
		}
		found.end += int64(h.size)
		found.synced, found.size, found.unsealed = h.synced, max(found.size, h.fileSize), h.count > 0
	}
	found.tornEnd = found.end
	if seg.End == 0 {
		return found, found.checkTail(file, seg.Salt)
	}
	if found.end != seg.End {
		return found, &flaw{found.end, "a synced record is corrupt or cut off"}
	}
	return found, nil
}

func (found *scanned) checkTail(file []byte, salt uint64) error {
	length := int64(len(file))
	for at := found.end; at < length; at += sectorSize {
		sector := file[at:min(at+sectorSize, length)]
		if bytes.Equal(sector, zeros[:len(sector)]) {
			continue
		}
		found.tornEnd = at + int64(len(sector))
		if h, ok := headerAt(file, at, salt); ok {
			if h.synced > found.end {
				return &flaw{found.end, fmt.Sprintf("a record is corrupt, and the one at offset %d shows that it was synced", at)}
			}
			found.size = max(found.size, h.fileSize)
		}
	}
	// No crash shortens a synced file. It is harmless only if the log's end still shows.
	if length < found.size && (found.tornEnd > found.end || length < found.end+sectorSize) {
		return &flaw{length, fmt.Sprintf("the file is cut off; it had %d bytes", found.size)}
	}
	return nil
}

// replay rebuilds the log after a snapshot from its records.
type replay struct {
	snapshot Snapshot
	hard     HardState
	last     position
	entries  []*raftpb.Entry
	// forked says that the log's entry at the snapshot's index is not the
	// snapshot's, so those after it were never committed.
	forked bool
}

func (r *replay) advance(to position) {
	r.last = to
	if to.Index <= r.snapshot.Index {
		r.forked = to.Index == r.snapshot.Index && to.Term != r.snapshot.Term
	}
}

func (r *replay) record(h recordHeader, body []byte) error {
	r.hard = h.hard
	if h.count == 0 {
		return nil
	}
	base := r.snapshot.Index
	if h.firstIndex == 0 || h.firstIndex-1 > max(r.last.Index, base) {
		return &flaw{h.offset, fmt.Sprintf("entry %d follows entry %d and a snapshot at %d", h.firstIndex, r.last.Index, base)}
	}
	// A record truncates the log from its first index, even below the snapshot.
	kept := max(h.firstIndex-1, base) - base
	clear(r.entries[kept:])
	r.entries = r.entries[:kept]
	return h.eachEntry(body, func(at position, kind raftpb.EntryType, data []byte) {
		r.advance(at)
		if at.Index > base {
			r.entries = append(r.entries, newEntry(at, kind, data))
		}
	})
}

// finish reconciles the log with the snapshot, which may be ahead of it.
func (r *replay) finish() {
	if r.forked {
		r.entries, r.last = nil, position{Index: r.snapshot.Index, Term: r.snapshot.Term}
	}
	r.hard.Commit = max(r.hard.Commit, r.snapshot.Index)
	if r.hard.Term < r.snapshot.Term {
		r.hard.Term, r.hard.Vote = r.snapshot.Term, 0
	}
}
