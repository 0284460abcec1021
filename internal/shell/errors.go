package shell

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/warren/zk"
)

// refusal is a message in zkCli's own words.
type refusal string

func (r refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

type unknownCommand string

func (u unknownCommand) Error() string {
	return "Command not found: Command not found " + string(u) // As zkCli has it.
}

type notConnected struct{ reason error }

func (n notConnected) Error() string {
	return fmt.Sprintf("Not connected\n%v; connect opens a new session", n.reason)
}

type unreachable struct {
	path   string
	reason error
}

func (u unreachable) Error() string {
	return fmt.Sprintf("%s\n%v", codeText(zk.ErrConnectionLoss, u.path), u.reason)
}

func exitStatus(err error) int {
	if err == nil {
		return 0
	}
	if _, unknown := errors.AsType[unknownCommand](err); unknown {
		return 127
	}
	return 1
}

var plainWords = map[zk.Code]string{
	zk.ErrNoNode:                  "Node does not exist: ",
	zk.ErrNoChildrenForEphemerals: "Ephemerals cannot have children: ",
	zk.ErrNodeExists:              "Node already exists: ",
	zk.ErrNotEmpty:                "Node not empty: ",
	zk.ErrReadOnly:                "Not a read-only call: ",
	zk.ErrInvalidACL:              "Acl is not valid : ",
	zk.ErrNoAuth:                  "Insufficient permission : ",
	zk.ErrBadArguments:            "Arguments are not valid : ",
	zk.ErrBadVersion:              "version No is not valid : ",
	zk.ErrQuotaExceeded:           "Quota has exceeded : ",
}

var keeperNames = map[zk.Code]string{
	zk.ErrConnectionLoss:          "ConnectionLoss",
	zk.ErrMarshalling:             "MarshallingError",
	zk.ErrUnimplemented:           "Unimplemented",
	zk.ErrAuthFailed:              "AuthFailed",
	zk.ErrSessionExpired:          "Session expired",
	zk.ErrSessionMoved:            "Session moved",
	zk.ErrEphemeralOnLocalSession: "Ephemeral node on local session",
	zk.ErrNoWatcher:               "No such watcher",
	zk.ErrReconfigDisabled:        "Reconfig is disabled",
	zk.ErrAuthRequired:            "Session closed because client failed to authenticate",
	zk.ErrThrottled:               "Op throttled due to high load",
}

func codeText(code zk.Code, path string) string {
	if words, ok := plainWords[code]; ok {
		return words + path
	}
	name, ok := keeperNames[code]
	switch {
	case code == zk.ErrReconfigInProgress:
		return "Another reconfiguration is in progress -- concurrent reconfigs not supported (yet)"
	case code == zk.ErrNewConfigNoQuorum:
		return "No quorum of new config is connected and up-to-date with the leader; start the new servers, then try again"
	case !ok:
		name = code.Error()
	}
	if path != "" {
		name += " for " + path
	}
	return "KeeperErrorCode = " + name
}

func pathOf(err error) string {
	if failure, ok := errors.AsType[*zk.Error](err); ok {
		return failure.Path
	}
	return ""
}

func pathProblem(path string) string {
	switch {
	case path == "":
		return "Path length must be > 0"
	case path[0] != '/':
		return "Path must start with / character"
	case strings.HasSuffix(path, "/"):
		return "Path must not end with / character"
	}
	return fmt.Sprintf(`Invalid path string %q: no name may be empty, "." or "..", or have a control, private-use or supplementary character`, path)
}

func (s *shell) printError(err error) {
	text, value := err.Error(), fields{}
	code, coded := errors.AsType[zk.Code](err)
	switch {
	case errors.Is(err, zk.ErrInvalidPath):
		text = pathProblem(pathOf(err))
	case errors.Is(err, context.Canceled):
		text = "Interrupted; a write under way may still have been applied"
	case coded:
		text = codeText(code, pathOf(err))
	}
	if !s.out.json {
		s.notes.printf("%s\n", text)
		return
	}
	if value["error"] = text; coded {
		value["code"], value["path"] = int(code), pathOf(err)
	}
	s.notes.object(value)
}
