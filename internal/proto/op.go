package proto

import "strconv"

// Op is a request's opcode.
type Op int32

// Apache's opcodes.
const (
	OpCreate               Op = 1
	OpDelete               Op = 2
	OpExists               Op = 3
	OpGetData              Op = 4
	OpSetData              Op = 5
	OpGetACL               Op = 6
	OpSetACL               Op = 7
	OpGetChildren          Op = 8
	OpSync                 Op = 9
	OpPing                 Op = 11
	OpGetChildren2         Op = 12
	OpCheck                Op = 13
	OpMulti                Op = 14
	OpCreate2              Op = 15
	OpReconfig             Op = 16
	OpCheckWatches         Op = 17
	OpRemoveWatches        Op = 18
	OpCreateContainer      Op = 19
	OpDeleteContainer      Op = 20
	OpCreateTTL            Op = 21
	OpMultiRead            Op = 22
	OpAuth                 Op = 100
	OpSetWatches           Op = 101
	OpSASL                 Op = 102
	OpGetEphemerals        Op = 103
	OpGetAllChildrenNumber Op = 104
	OpSetWatches2          Op = 105
	OpAddWatch             Op = 106
	OpWhoAmI               Op = 107
	OpCreateSession        Op = -10
	OpCloseSession         Op = -11
	OpError                Op = -1
)

// Warren's own opcodes, announced in FeaturesPath. docs/extensions.md has their records.
const (
	OpListPage    Op = 2000
	OpDeleteTree  Op = 2001
	OpSubscribe   Op = 2002
	OpUnsubscribe Op = 2003
	OpFeedCredit  Op = 2004
	OpBackup      Op = 2005
)

var opNames = map[Op]string{
	OpCreate: "create", OpDelete: "delete", OpExists: "exists", OpGetData: "getData",
	OpSetData: "setData", OpGetACL: "getACL", OpSetACL: "setACL", OpGetChildren: "getChildren",
	OpSync: "sync", OpPing: "ping", OpGetChildren2: "getChildren2", OpCheck: "check",
	OpMulti: "multi", OpCreate2: "create2", OpReconfig: "reconfig", OpCheckWatches: "checkWatches",
	OpRemoveWatches: "removeWatches", OpCreateContainer: "createContainer",
	OpDeleteContainer: "deleteContainer", OpCreateTTL: "createTTL", OpMultiRead: "multiRead",
	OpAuth: "auth", OpSetWatches: "setWatches", OpSASL: "sasl", OpGetEphemerals: "getEphemerals",
	OpGetAllChildrenNumber: "getAllChildrenNumber", OpSetWatches2: "setWatches2",
	OpAddWatch: "addWatch", OpWhoAmI: "whoAmI", OpCreateSession: "createSession",
	OpCloseSession: "closeSession", OpError: "error", OpListPage: "listPage",
	OpDeleteTree: "deleteTree", OpSubscribe: "subscribe", OpUnsubscribe: "unsubscribe", OpBackup: "backup",
	OpFeedCredit: "feedCredit",
}

func (o Op) String() string {
	if name, ok := opNames[o]; ok {
		return name
	}
	return "opcode " + strconv.Itoa(int(o))
}

// Reserved xids.
const (
	XidEvent      int32 = -1
	XidPing       int32 = -2
	XidAuth       int32 = -4
	XidSetWatches int32 = -8
)

// CreateMode is the flags field of a create: an enumeration, not bits.
type CreateMode int32

// The kinds of node.
const (
	ModePersistent CreateMode = iota
	ModeEphemeral
	ModeSequential
	ModeEphemeralSequential
	ModeContainer
	ModeTTL
	ModeSequentialTTL
)

// EventType says what a notification reports.
type EventType int32

// The notifications.
const (
	EventCreated EventType = iota + 1
	EventDeleted
	EventDataChanged
	EventChildrenChanged
)

// WatchType selects watches in checkWatches and removeWatches.
type WatchType int32

// The watch selectors.
const (
	WatchChildren WatchType = iota + 1
	WatchData
	WatchAny
	WatchPersistent
	WatchRecursive
)

// The modes of addWatch.
const (
	AddWatchPersistent int32 = 0
	AddWatchRecursive  int32 = 1
)
