package apache

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"example.com/warren/internal/proto"
)

// txnHeaderSize is the length of the fields that every transaction has.
const txnHeaderSize = 32

// Txn is one logged transaction.
type Txn struct {
	Session, Zxid, TimeMs int64
	Op                    proto.Op
	// Changes holds one change, or the parts of a multi.
	Changes []Change
	digest  digest
}

// Change is the outcome of a request. Which fields are set depends on Op.
type Change struct {
	Op   proto.Op
	Path string
	Data []byte
	ACL  []proto.ACL
	// Version is the new version or aversion or, for a create, the parent's new stored cversion.
	Version   int32
	Owner     int64
	TimeoutMs int32
	Code      proto.Code
	// Ephemerals are the nodes that a closing session leaves, from 3.6 on.
	Ephemerals []string
}

// Failure is why the transaction changed nothing, if so. The parts of a multi
// before its failure are logged as if they had happened.
func (t *Txn) Failure() (code proto.Code, failed bool) {
	for i := range t.Changes {
		if t.Changes[i].Op == proto.OpError {
			return t.Changes[i].Code, true
		}
	}
	return proto.OK, false
}

// decode fills t from a record's payload, and keeps no reference to it.
func (t *Txn) decode(payload []byte) error {
	d := proto.NewDecoder(payload)
	t.Session = d.Long()
	d.Int() // The client's xid.
	t.Zxid, t.TimeMs, t.Op = d.Long(), d.Long(), proto.Op(d.Int())
	t.Changes, t.digest = t.Changes[:0], digest{}
	if t.Op != proto.OpMulti {
		if err := t.decodeChange(&d, t.Op); err != nil {
			return err
		}
	} else {
		for range d.Count(8) {
			op := proto.Op(d.Int())
			part := proto.NewDecoder(d.Buffer())
			if err := t.decodeChange(&part, op); err != nil {
				return err
			}
		}
	}
	if len(d.Rest()) >= digestSize {
		t.digest = digest{version: d.Int(), sum: d.Long()}
	}
	return d.Err()
}

func (t *Txn) decodeChange(d *proto.Decoder, op proto.Op) error {
	c := Change{Op: op}
	switch op {
	case proto.OpCreateSession:
		c.TimeoutMs = d.Int()
	case proto.OpCloseSession:
		// A list of two paths cannot be as short as a digest, which also opens with 2.
		rest := d.Rest()
		onlyDigest := len(rest) == digestSize && binary.BigEndian.Uint32(rest) == digestVersion
		if len(rest) > 0 && !onlyDigest {
			c.Ephemerals = d.Texts()
		}
	case proto.OpError:
		c.Code = proto.Code(d.Int())
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		t.decodeCreate(d, &c)
	case proto.OpDelete, proto.OpDeleteContainer:
		c.Path = d.Text()
	case proto.OpSetData, proto.OpReconfig:
		c.Path, c.Data, c.Version = d.Text(), bytes.Clone(d.Buffer()), d.Int()
	case proto.OpSetACL:
		c.Path, c.ACL, c.Version = d.Text(), d.ACLs(), d.Int()
	case proto.OpCheck:
		c.Path, c.Version = d.Text(), d.Int()
	default:
		return fmt.Errorf("transaction type %d is unknown", op)
	}
	t.Changes = append(t.Changes, c)
	return d.Err()
}

func (t *Txn) decodeCreate(d *proto.Decoder, c *Change) {
	c.Path, c.Data, c.ACL = d.Text(), bytes.Clone(d.Buffer()), d.ACLs()
	if len(c.Path) < 2 || c.Path[0] != '/' {
		d.Fail()
	}
	switch c.Op {
	case proto.OpCreateContainer:
		c.Owner, c.Version = containerOwner, d.Int()
	case proto.OpCreateTTL:
		c.Version, c.Owner = d.Int(), ttlOwner|d.Long()
	default:
		if d.Bool() {
			c.Owner = t.Session
		}
		c.Version = unknownCversion
		if len(d.Rest()) > 0 {
			c.Version = d.Int()
		}
	}
}
