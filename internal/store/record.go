package store

import (
	"bytes"

	"go.etcd.io/raft/v3/raftpb"

	"example.com/warren/internal/vfs"
)

const (
	// Records are whole sectors, so that writing one never rewrites another.
	sectorSize       = vfs.SectorSize
	recordHeaderSize = 84
	entryHeaderSize  = 13
	maxRecordSize    = 2<<30 - sectorSize
)

// recordHeader starts each record. It has its own checksum, so a length is
// never trusted unchecked and a header can be recognized beyond damage.
type recordHeader struct {
	salt       uint64
	offset     int64 // of this record
	synced     int64 // the records before this offset were durable
	fileSize   int64 // the file was durably this long
	hard       HardState
	firstIndex uint64
	count      uint32 // of entries
	size       uint32 // of the record, with header and padding
	bodySum    uint32
}

func roundUp(n int64) int64 { return (n + sectorSize - 1) / sectorSize * sectorSize }

func recordSize(entries []*raftpb.Entry) int64 {
	size := int64(recordHeaderSize)
	for _, e := range entries {
		size += entryHeaderSize + int64(len(e.GetData()))
	}
	return roundUp(size)
}

// encodeRecord fills record, whose length is recordSize(entries).
func encodeRecord(record []byte, h recordHeader, entries []*raftpb.Entry) {
	b := record[:recordHeaderSize]
	for _, e := range entries {
		b = le.AppendUint64(b, e.GetTerm())
		b = append(b, byte(e.GetType()))
		b = le.AppendUint32(b, uint32(len(e.GetData())))
		b = append(b, e.GetData()...)
	}
	clear(record[len(b):])
	if len(entries) > 0 {
		h.firstIndex = entries[0].GetIndex()
	}
	b = record[:0]
	for _, v := range [...]uint64{
		h.salt, uint64(h.offset), uint64(h.synced), uint64(h.fileSize),
		h.hard.Term, h.hard.Vote, h.hard.Commit, h.firstIndex,
	} {
		b = le.AppendUint64(b, v)
	}
	b = le.AppendUint32(b, uint32(len(entries)))
	b = le.AppendUint32(b, uint32(len(record)))
	b = le.AppendUint32(b, checksum(record[recordHeaderSize:]))
	b = le.AppendUint32(b, 0) // reserved
	le.PutUint32(record[len(b):], checksum(b))
}

// headerAt returns the header at an offset of a segment's bytes, if one is there.
func headerAt(file []byte, offset int64, salt uint64) (recordHeader, bool) {
	const summed = recordHeaderSize - checksumSize
	if offset+recordHeaderSize > int64(len(file)) {
		return recordHeader{}, false
	}
	b := file[offset:]
	if le.Uint64(b) != salt || checksum(b[:summed]) != le.Uint32(b[summed:]) {
		return recordHeader{}, false
	}
	h := recordHeader{
		salt:       salt,
		offset:     int64(le.Uint64(b[8:])),
		synced:     int64(le.Uint64(b[16:])),
		fileSize:   int64(le.Uint64(b[24:])),
		hard:       HardState{Term: le.Uint64(b[32:]), Vote: le.Uint64(b[40:]), Commit: le.Uint64(b[48:])},
		firstIndex: le.Uint64(b[56:]),
		count:      le.Uint32(b[64:]),
		size:       le.Uint32(b[68:]),
		bodySum:    le.Uint32(b[72:]),
	}
	return h, h.offset == offset && h.synced >= 0 && h.synced <= offset && h.size > 0 && h.size%sectorSize == 0
}

// body returns the rest of h's record, if it is whole.
func (h recordHeader) body(file []byte) ([]byte, bool) {
	end := h.offset + int64(h.size)
	if end > int64(len(file)) {
		return nil, false
	}
	body := file[h.offset+recordHeaderSize : end]
	return body, checksum(body) == h.bodySum
}

// eachEntry visits the entries in the body of h's record. Their data is part of body.
func (h recordHeader) eachEntry(body []byte, visit func(position, raftpb.EntryType, []byte)) error {
	for i := range uint64(h.count) {
		if len(body) < entryHeaderSize || int64(len(body)-entryHeaderSize) < int64(le.Uint32(body[9:])) {
			return &flaw{h.offset, "an entry runs past the end of its record"}
		}
		end := entryHeaderSize + int(le.Uint32(body[9:]))
		visit(position{Index: h.firstIndex + i, Term: le.Uint64(body)}, raftpb.EntryType(body[8]), body[entryHeaderSize:end])
		body = body[end:]
	}
	return nil
}

// newEntry copies data, so that the entry does not pin a whole segment in memory.
func newEntry(at position, kind raftpb.EntryType, data []byte) *raftpb.Entry {
	e := &struct { // one allocation for the entry and what it points at
		entry raftpb.Entry
		at    position
		kind  raftpb.EntryType
	}{at: at, kind: kind}
	e.entry.Index, e.entry.Term, e.entry.Type = &e.at.Index, &e.at.Term, &e.kind
	if len(data) > 0 {
		e.entry.Data = bytes.Clone(data)
	}
	return &e.entry
}
