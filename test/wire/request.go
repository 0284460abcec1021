package wire

import (
	"fmt"

	"example.com/warren/internal/proto"
)

// Request is an opcode with its encoded record.
type Request struct {
	Op   proto.Op
	Body []byte
}

// Build encodes fields in order by their Go types. An int is 32 bits, and nil is a null string,
// buffer or vector.
func Build(op proto.Op, fields ...any) Request {
	var b []byte
	for _, field := range fields {
		switch v := field.(type) {
		case nil:
			b = proto.AppendInt(b, -1)
		case bool:
			b = proto.AppendBool(b, v)
		case int:
			b = proto.AppendInt(b, int32(v))
		case int32:
			b = proto.AppendInt(b, v)
		case proto.CreateMode:
			b = proto.AppendInt(b, int32(v))
		case proto.WatchType:
			b = proto.AppendInt(b, int32(v))
		case int64:
			b = proto.AppendLong(b, v)
		case string:
			b = proto.AppendString(b, v)
		case []byte:
			b = proto.AppendBuffer(b, v)
		case []string:
			b = proto.AppendStrings(b, v)
		case []proto.ACL:
			b = proto.AppendACLs(b, v)
		default:
			panic(fmt.Sprintf("wire: no encoding for %T", field))
		}
	}
	return Request{op, b}
}

// Create makes a node that is open to all.
func Create(path string, data []byte, mode proto.CreateMode) Request {
	return Build(proto.OpCreate, path, data, proto.OpenACL(), mode)
}

// Delete removes a node of any version.
func Delete(path string) Request { return Build(proto.OpDelete, path, -1) }

// SetData writes a node of any version.
func SetData(path string, data []byte) Request { return Build(proto.OpSetData, path, data, -1) }

// Exists asks for a Stat.
func Exists(path string, watch bool) Request { return Build(proto.OpExists, path, watch) }

// GetData asks for data and a Stat.
func GetData(path string, watch bool) Request { return Build(proto.OpGetData, path, watch) }

// GetChildren asks for names.
func GetChildren(path string, watch bool) Request { return Build(proto.OpGetChildren, path, watch) }

// Sync brings the server up to date.
func Sync() Request { return Build(proto.OpSync, "/") }

// Auth presents a credential.
func Auth(scheme, credential string) Request { return Build(proto.OpAuth, 0, scheme, credential) }

// Multi joins requests under proto.OpMulti or proto.OpMultiRead.
func Multi(op proto.Op, requests ...Request) Request {
	var b []byte
	for _, r := range requests {
		b = append(proto.AppendMultiHeader(b, r.Op, -1), r.Body...)
	}
	return Request{op, proto.AppendMultiEnd(b)}
}
