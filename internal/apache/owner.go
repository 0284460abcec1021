package apache

import "math"

// The stored owners that are not sessions.
const (
	containerOwner int64 = math.MinInt64
	ttlOwner       int64 = -1 << 56
	ttlMask        int64 = 1<<40 - 1
)

// Kind is what a node's stored owner makes of it.
type Kind string

// The kinds of node.
const (
	Persistent Kind = "persistent"
	Ephemeral  Kind = "ephemeral"
	Container  Kind = "container"
	TTL        Kind = "ttl"
)

// KindOf reads a stored owner. 3.5.3 stored a TTL as containerOwner plus the
// TTL; a session id differs by having clock bits above ttlMask.
func KindOf(owner int64) (kind Kind, ttlMs int64) {
	switch mark := owner &^ ttlMask; {
	case owner == 0:
		return Persistent, 0
	case owner == containerOwner:
		return Container, 0
	case mark == ttlOwner || mark == containerOwner:
		return TTL, owner & ttlMask
	}
	return Ephemeral, 0
}
