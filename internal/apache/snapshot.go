package apache

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
)

const (
	snapshotMagic = "ZKSN"
	formatVersion = 2
	// openACLKey stands for world:anyone with all permissions, and is in no table.
	openACLKey = -1
	// endMark follows the last node, and closes each seal.
	endMark = "/"
	// nodeTailSize is the length of a node's ACL key and stored Stat.
	nodeTailSize = 68
	// zxidTrailerSize is the length of 3.9's last trailer, seal included.
	zxidTrailerSize = 21
)

var errChecksum = errors.New("wrong checksum")

// snapshot is a fuzzy copy of the tree: each node is from some moment between
// the zxid in the file's name and the end of writing.
type snapshot struct {
	tree *tree
	// reaches is the highest zxid of which the snapshot shows a trace.
	reaches int64
	// digest is Apache's, of the tree at digestZxid. It lies at digestOffset.
	digest                   digest
	digestZxid, digestOffset int64
}

func readSnapshot(name string, r io.Reader) (*snapshot, error) {
	r, err := decompress(name, r)
	if err != nil {
		return nil, &Damage{File: name, Cause: err}
	}
	s := newStream(r)
	snap := &snapshot{tree: newTree()}
	s.header(snapshotMagic)
	for n := s.int(); n > 0 && s.err == nil; n-- {
		id := s.long()
		snap.tree.sessions[id] = s.int()
	}
	acls := map[int64][]proto.ACL{openACLKey: proto.OpenACL()}
	for n := s.int(); n > 0 && s.err == nil; n-- {
		key := s.long()
		acls[key] = s.acls()
	}
	snap.readNodes(s, acls)
	readSeal(s)
	snap.readTrailers(s)
	if s.err != nil {
		return nil, &Damage{name, s.offset(), s.err}
	}
	return snap, nil
}

func (snap *snapshot) readNodes(s *stream, acls map[int64][]proto.ACL) {
	for {
		path := s.text()
		if path == endMark || s.err != nil {
			return
		}
		if path == "" {
			path = "/"
		}
		data := bytes.Clone(s.buffer())
		d := proto.NewDecoder(s.take(nodeTailSize))
		// The table is written before the nodes, so it can lack a key. The log then has the list.
		n := state.Node{
			Path: path, Data: data, ACL: acls[d.Long()],
			Czxid: d.Long(), Mzxid: d.Long(), Ctime: d.Long(), Mtime: d.Long(),
			Version: d.Int(), Creates: d.Int(), Aversion: d.Int(), Owner: d.Long(), Pzxid: d.Long(),
		}
		if path[0] != '/' {
			s.fail(fmt.Errorf("%.100q is not a path", path))
			return
		}
		snap.tree.put(n)
		if path != proto.ConfigPath { // Its mzxid is the version of the configuration.
			snap.reaches = max(snap.reaches, n.Mzxid, n.Pzxid)
		}
	}
}

func readSeal(s *stream) {
	want := int64(s.checksum())
	if s.long() != want || s.text() != endMark {
		s.fail(errChecksum)
	}
}

// readTrailers tells the optional trailers apart by the bytes left, since they have no tag.
func (snap *snapshot) readTrailers(s *stream) {
	if len(s.peek(zxidTrailerSize+1)) > zxidTrailerSize {
		snap.digestOffset = s.offset()
		snap.digestZxid = s.long()
		if snap.digest.version = s.int(); snap.digest.version < digestVersion {
			s.text()
		} else {
			snap.digest.sum = s.long()
		}
		readSeal(s)
		snap.reaches = max(snap.reaches, snap.digestZxid)
	}
	if len(s.peek(1)) > 0 {
		snap.reaches = max(snap.reaches, s.long())
		readSeal(s)
	}
}
