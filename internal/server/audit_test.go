package server

import (
	"regexp"
	"strings"
	"testing"

	"example.com/warren/internal/proto"
	"example.com/warren/test/wire"
)

var auditTime = regexp.MustCompile(`(?m)^2023-11-14T\d\d:\d\d:\d\d\.\d{3}Z audit `)

// auditRig also returns a check of the lines since its last call, with "|" for a tab,
// WHO for the fields that name c, and no time.
func auditRig(t *testing.T) (r *rig, audited func(c *client, want ...string)) {
	var trail strings.Builder
	return newRig(t, func(o *Options) { o.Audit = &trail }), func(c *client, want ...string) {
		t.Helper()
		session := "session=" + sessionName(c.session.Session)
		got := strings.NewReplacer(
			session+"\tuser=127.0.0.1,alice\tip=127.0.0.1", "WHO", session+"\tuser="+serverUser(), "SERVER", "\t", "|",
		).Replace(auditTime.ReplaceAllString(trail.String(), ""))
		equal(t, "the audit log", strings.TrimSuffix(got, "\n"), strings.Join(want, "\n"))
		trail.Reset()
	}
}

func TestAuditShapes(t *testing.T) {
	r, audited := auditRig(t)
	c := r.open(asAlice, wire.GetData("/", false), wire.Sync(), ping)
	audited(c)
	c.send(create("/a"), create("/a"), wire.Create("/a/e", nil, proto.ModeEphemeralSequential), set("/a", "private"),
		wire.Build(proto.OpSetACL, "/a", []proto.ACL{{Perms: proto.PermAll, Scheme: "digest", ID: "bob:hash"}, proto.OpenACL()[0]}, -1),
		wire.Multi(proto.OpMulti, wire.Build(proto.OpCreateTTL, "/t", nil, proto.OpenACL(), proto.ModeTTL, int64(9)),
			wire.Build(proto.OpCheck, "/t", 0), set("/t", ""), wire.Delete("/t")),
		wire.Multi(proto.OpMulti, create("/b"), create("/b")),
		wire.Build(proto.OpReconfig, "", "", nil, int64(-1)), closeSession)
	audited(c,
		"WHO|operation=create|znode=/a|znode_type=persistent|result=success",
		"WHO|operation=create|znode=/a|znode_type=persistent|result=failure",
		"WHO|operation=create|znode=/a/e0000000000|znode_type=ephemeral_sequential|result=success",
		"WHO|operation=setData|znode=/a|result=success",
		"WHO|operation=setAcl|znode=/a|acl=digest:bob:cdrwa,world:anyone:cdrwa|result=success",
		"WHO|operation=create|znode=/t|znode_type=persistent_with_ttl|result=success",
		"WHO|operation=setData|znode=/t|result=success",
		"WHO|operation=delete|znode=/t|result=success",
		"WHO|operation=multiOperation|result=failure",
		"WHO|operation=reconfig|znode=/zookeeper/config|result=failure",
		"SERVER|operation=ephemeralZNodeDeletionOnSessionCloseOrExpire|znode=/a/e0000000000|result=success")
}

func TestHostilePathCannotForgeAnAuditField(t *testing.T) {
	r, audited := auditRig(t)
	c := r.open(asAlice)
	c.gets("NoNode", wire.Delete("/a\tresult=success\nx\r\x1b[2J\u2028\xff\\t"))
	audited(c, `WHO|operation=delete|znode=/a\tresult=success\nx\r\x1b[2J\u2028\xff\\t|result=failure`)
}

func TestWriteIsAuditedThoughItsClientHasLeft(t *testing.T) {
	r, audited := auditRig(t)
	c := r.open(asAlice)
	r.stall(true)
	c.send(create("/a"))
	c.hangUp()
	r.stall(false)
	audited(c, "WHO|operation=create|znode=/a|znode_type=persistent|result=success")
}
