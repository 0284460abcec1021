package state

import (
	"strconv"

	"example.com/warren/internal/proto"
	"example.com/warren/internal/tree"
)

// SetConfig sets the whole text of the config node at founding, and takes no
// zxid. Empty text is a standalone server's, whose node has no version or time.
func (s *State) SetConfig(text string, version, timeMs int64) {
	s.setConfig([]byte(text), version, timeMs)
}

// FinishReconfig answers the reconfig that Sink.Reconfig accepted, and takes a
// zxid. If code is OK, that zxid is the new version, and the config node
// becomes members followed by "version=HEX". Otherwise version is the unchanged one.
func (s *State) FinishReconfig(timeMs int64, conn uint64, code proto.Code, members string, sink Sink) (version int64) {
	outer := s.sink
	s.sink = sink
	s.takeZxid()
	r := Result{Kind: Request, Conn: conn, Op: proto.OpReconfig, Code: code}
	if code == proto.OK {
		text := strconv.AppendInt([]byte(members+"version="), s.zxid, 16)
		id, n := s.setConfig(text, s.zxid, timeMs)
		r.Body = appendStat(proto.AppendBuffer(nil, text), n)
		s.note(DataChanged, id, n, text)
		s.publish()
	}
	s.done(r)
	s.sink = outer
	_, n := s.tree.Find(proto.ConfigPath)
	return n.Meta().Mzxid
}

func (s *State) setConfig(text []byte, version, timeMs int64) (tree.ID, *tree.Node) {
	id, n := s.tree.Find(proto.ConfigPath)
	meta := n.Meta()
	meta.Version, meta.Mzxid, meta.Mtime = -1, version, timeMs
	if len(text) == 0 {
		meta.Version, meta.Mzxid, meta.Mtime = 0, 0, 0
	}
	s.charge(s.quotaOver(proto.ConfigPath), usage{bytes: int64(len(text) - n.DataLen())})
	return id, s.tree.SetData(id, text, meta)
}

func (s *State) startReconfig(body []byte) proto.Code {
	_, n := s.tree.Find(proto.ConfigPath)
	code := s.sink.Reconfig(&s.caller, body, s.permitted(n, proto.PermWrite))
	if code != proto.OK {
		s.takeZxid()
	}
	return code
}
