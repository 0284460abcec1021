package apache

import (
	"hash/crc32"
	"strings"
	"unicode/utf8"

	"example.com/warren/internal/proto"
)

const (
	digestVersion = 2
	digestSize    = 12
)

// digest is a sum over the tree that Apache 3.6 and later store beside their data.
type digest struct {
	version int32
	sum     int64
}

// Apache hashes paths in the JVM's default character set, which the files do not
// name. Before Java 18 that is ASCII unless a locale is set, so both are tried.
const (
	inUTF8 = iota
	inASCII
	charsets
)

// digester keeps Apache's digest of a changing tree.
type digester struct {
	sums    [charsets]int64
	scratch []byte
}

func (g *digester) matches(d digest) bool { return d.sum == g.sums[inUTF8] || d.sum == g.sums[inASCII] }

// hashContent caches the CRC of path and data, so that a new child does not hash its parent's data again.
func (g *digester) hashContent(n *node) {
	path := n.Path
	if path == "/" {
		path = ""
	}
	hash := func(path string) uint32 {
		g.scratch = append(g.scratch[:0], path...)
		return crc32.Update(crc32.ChecksumIEEE(g.scratch), crc32.IEEETable, n.Data)
	}
	crc := hash(path)
	n.content = [charsets]uint32{crc, crc}
	if utf8.RuneCountInString(path) != len(path) {
		n.content[inASCII] = hash(strings.Map(asASCII, path))
	}
}

func asASCII(r rune) rune {
	if r >= utf8.RuneSelf {
		return '?'
	}
	return r
}

func (g *digester) add(n *node)    { g.count(n, 1) }
func (g *digester) remove(n *node) { g.count(n, -1) }

func (g *digester) count(n *node, sign int64) {
	if strings.HasPrefix(n.Path, proto.SystemPath+"/") {
		return
	}
	b := g.scratch[:0]
	for _, v := range [...]int64{n.Czxid, n.Mzxid, n.Pzxid, n.Ctime, n.Mtime} {
		b = proto.AppendLong(b, v)
	}
	b = proto.AppendInt(proto.AppendInt(proto.AppendInt(b, n.Version), n.Creates), n.Aversion)
	g.scratch = proto.AppendLong(b, n.Owner)
	crc := crc32.Update(n.content[inUTF8], crc32.IEEETable, g.scratch)
	g.sums[inUTF8] += sign * int64(crc)
	if n.content[inASCII] != n.content[inUTF8] {
		crc = crc32.Update(n.content[inASCII], crc32.IEEETable, g.scratch)
	}
	g.sums[inASCII] += sign * int64(crc)
}
