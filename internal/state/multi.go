package state

import "example.com/warren/internal/proto"

// Writing a quota's own nodes walks its subtree. A multi that would walk the whole
// tree more than maxRecounts times fails with BadArguments rather than stall every replica.
const maxRecounts = 16

// nextInMulti decodes the next entry into w. It is false at the end marker and on a bad entry.
func nextInMulti(d *proto.Decoder, w *write) bool {
	header := d.MultiHeader()
	if header.Done {
		return false
	}
	*w = write{}
	if !w.decode(header.Op, d) || w.op == proto.OpSetACL || w.op == proto.OpDeleteTree {
		d.Fail()
	}
	// Only in a multi does the mode overrule the opcode.
	switch {
	case w.op != proto.OpCreateTTL && (w.ttlMode() || !w.validMode()):
		d.Fail()
	case w.mode == proto.ModeContainer:
		w.op = proto.OpCreateContainer
	case w.op == proto.OpCreateTTL && !w.ttlMode():
		w.op = proto.OpCreate
	}
	return d.Err() == nil
}

// multi gives OK when an operation fails: the codes are in the reply's entries.
func (s *State) multi(body []byte) proto.Code {
	var w write
	d, count := proto.NewDecoder(body), 0
	for nextInMulti(&d, &w) {
		count++
	}
	if d.Err() != nil {
		return proto.MarshallingError
	}

	s.tree.Begin()
	s.recounted = 0
	d = proto.NewDecoder(body)
	for i := 0; nextInMulti(&d, &w); i++ {
		replyOp := w.op
		if replyOp == proto.OpCreateContainer || replyOp == proto.OpCreateTTL {
			replyOp = proto.OpCreate2
		}
		s.reply = proto.AppendMultiHeader(s.reply, replyOp, proto.OK)
		code := s.write(&w)
		if s.recounted > maxRecounts*s.tree.Len() {
			code = proto.BadArguments
		}
		if code != proto.OK {
			s.tree.Rollback()
			s.discardPending()
			if code == proto.MarshallingError {
				return code
			}
			s.reply = appendFailedMulti(s.reply[:0], count, i, code)
			return proto.OK
		}
	}
	s.tree.Commit()
	s.publish()
	s.reply = proto.AppendMultiEnd(s.reply)
	return proto.OK
}

func appendFailedMulti(b []byte, count, failed int, code proto.Code) []byte {
	for range failed {
		b = appendErrorEntry(b, proto.OK)
	}
	b = appendErrorEntry(b, code)
	for range count - failed - 1 {
		b = appendErrorEntry(b, proto.RuntimeInconsistency)
	}
	return proto.AppendMultiEnd(b)
}

func appendErrorEntry(b []byte, code proto.Code) []byte {
	return proto.AppendInt(proto.AppendMultiHeader(b, proto.OpError, code), int32(code))
}
