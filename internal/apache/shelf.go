package apache

import (
	"bytes"
	"hash/maphash"
	"iter"
	"strings"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/state"
)

const shelfBlockSize = 4 << 20

// place is where a record begins.
type place struct{ block, offset uint32 }

// shelf holds a snapshot's nodes as they were encoded, until a transaction needs
// one. Most never leave it, and here they cost the garbage collector nothing.
type shelf struct {
	blocks [][]byte
	count  int
	acls   map[int64][]proto.ACL
	// index finds the records that have not been taken, by the hash of the path.
	index map[uint64]place
	seed  maphash.Seed
	// taken has the nodes that stand in for their records.
	taken map[place]*node
}

func newShelf() shelf {
	return shelf{acls: map[int64][]proto.ACL{openACLKey: proto.OpenACL()}, seed: maphash.MakeSeed(), taken: map[place]*node{}}
}

// add copies a whole record.
func (s *shelf) add(record []byte) {
	last := len(s.blocks) - 1
	if last < 0 || len(record) > cap(s.blocks[last])-len(s.blocks[last]) {
		s.blocks = append(s.blocks, make([]byte, 0, max(shelfBlockSize, len(record))))
		last++
	}
	s.blocks[last] = append(s.blocks[last], record...)
	s.count++
}

// decode gives a node whose path and data alias the record. The snapshot's table
// is written before its nodes, so it can lack a key; the log then has the ACL.
func (s *shelf) decode(d *proto.Decoder) state.Node {
	n := state.Node{
		Path: d.Path(), Data: d.Buffer(), ACL: s.acls[d.Long()],
		Czxid: d.Long(), Mzxid: d.Long(), Ctime: d.Long(), Mtime: d.Long(),
		Version: d.Int(), Creates: d.Int(), Aversion: d.Int(), Owner: d.Long(), Pzxid: d.Long(),
	}
	if n.Path == "" {
		n.Path = "/"
	}
	return n
}

// records yields every record in order, taken or not.
func (s *shelf) records() iter.Seq2[place, state.Node] {
	return func(yield func(place, state.Node) bool) {
		for i, block := range s.blocks {
			for d := proto.NewDecoder(block); len(d.Rest()) > 0; {
				at := place{uint32(i), uint32(len(block) - len(d.Rest()))}
				if !yield(at, s.decode(&d)) {
					return
				}
			}
		}
	}
}

// list makes a record findable, unless another has its hash.
func (s *shelf) list(at place, path string) bool {
	if s.index == nil {
		s.index = make(map[uint64]place, s.count)
	}
	hash := maphash.String(s.seed, path)
	if _, used := s.index[hash]; used {
		return false
	}
	s.index[hash] = at
	return true
}

// take returns nil if no record that is still listed has the path.
func (s *shelf) take(path string) *node {
	hash := maphash.String(s.seed, path)
	at, listed := s.index[hash]
	if !listed {
		return nil
	}
	d := proto.NewDecoder(s.blocks[at.block][at.offset:])
	fields := s.decode(&d)
	if fields.Path != path {
		return nil
	}
	delete(s.index, hash)
	return s.standIn(at, fields)
}

func (s *shelf) standIn(at place, fields state.Node) *node {
	fields.Path, fields.Data = strings.Clone(fields.Path), bytes.Clone(fields.Data)
	s.taken[at] = &node{Node: fields}
	return s.taken[at]
}

// drain yields each record or its stand-in, and lets go of the blocks behind it.
func (s *shelf) drain(yield func(state.Node) bool) {
	s.index = nil
	for at, fields := range s.records() {
		s.blocks[at.block] = nil
		if n := s.taken[at]; n != nil {
			fields = n.Node
		}
		if !yield(fields) {
			return
		}
	}
}
