package config

import (
	"os"
	"testing"

	"example.com/warren/internal/member"
)

const three = "server.1=a:2888:3888\nserver.2=b:2888:3888;2181\nserver.3=c:2888:3888\n"

func TestMyIDAsPeopleSaveIt(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, content := range []string{"2", "2\n", "\ufeff2\r\n", " 2 \n# note\n", "\n02", "\xff\xfe2\x00"} {
		write(t, "data/myid", content)
		c := mustLoad(t, "dataDir=data\n"+three)
		equal(t, []any{c.MyID, c.ClientAddr, c.Standalone, len(c.Members)}, []any{uint64(2), "0.0.0.0:2181", false, 3})
	}
	_, err := load(t, base+three, "--myid=1")
	mentions(t, err, "another server's")
	write(t, "data/myid", "two")
	_, err = load(t, base+three)
	mentions(t, err, `data/myid: server id "two"`)
}

func TestOneLineIsStandaloneUnlessDisabled(t *testing.T) {
	t.Chdir(t.TempDir())
	const docker = "dataDir=data\nserver.1=localhost:2888:3888;2182\n"
	c := mustLoad(t, docker)
	equal(t, []any{c.Standalone, len(c.Members), c.ClientAddr}, []any{true, 0, "0.0.0.0:2182"})
	c = mustLoad(t, docker+"standaloneEnabled=false\nmyid=1")
	equal(t, []any{c.Standalone, len(c.Members), c.MinVoters()}, []any{false, 1, 1})
}

func TestClientAddressOfTheServerLine(t *testing.T) {
	t.Chdir(t.TempDir())
	const second = "dataDir=data\nmyid=2\n" + three
	equal(t, mustLoad(t, second+"clientPortAddress=127.0.0.1").ClientAddr, "127.0.0.1:2181")
	equal(t, mustLoad(t, second+"server.2=b:1;10.0.0.2:5\nclientPortAddress=0.0.0.0").ClientAddr, "10.0.0.2:5")
	equal(t, mustLoad(t, second, "--client-port=9").ClientAddr, "0.0.0.0:9")
	c := mustLoad(t, second, "WARREN_MEMBERS=server.2=x:1;7 5=y:1:observer")
	equal(t, member.Text(c.Members), "server.2=x:1:0:participant;0.0.0.0:7\nserver.5=y:1:0:observer\n")
}

func TestBadEnsembles(t *testing.T) {
	t.Chdir(t.TempDir())
	for lines, want := range map[string]string{
		three:                                    "myid: not set",
		three + "myid=4":                         "no server.4 line",
		three + "myid=2\nclientPort=1":           "differs from the 2181 of server.2",
		three + "myid=1\nserver.3=a:2888":        "both use",
		three + "myid=1\nserver.03=d:2888":       "same id",
		"server.1=a:1:2|b:1:2":                   "one address",
		"server.1=a:1:2 # first":                 "a comment needs",
		"server.1=a:1:observer":                  "no voter",
		"standaloneEnabled=false":                "no voter",
		three + "dynamicConfigFile=zoo.dynamic":  "belongs in zoo.dynamic",
		"dynamicConfigFile=missing":              "no such file",
		"dynamicConfigFile=zoo.cfg":              "only server.N",
		three + "myid=1\ngroup.1=1,2,3":          "want group.N",
		three + "myid=1\noraclePath=/oracle.txt": "third voter",
	} {
		_, err := load(t, base+lines)
		mentions(t, err, want)
	}
}

func TestOnlyMajorityQuorumsAreAccepted(t *testing.T) {
	t.Chdir(t.TempDir())
	for lines, accepted := range map[string]bool{
		"group.1=1:2:3":                                     true,
		"group.1=1\ngroup.2=2\ngroup.3=3":                   true,
		"group.1=1:2:3\nweight.1=3\nweight.2=2\nweight.3=2": true,
		"group.1=1:2:3\nweight.1=10":                        false,
		"group.1=1:2:3\nweight.3=0":                         false,
		"group.1=1:2\ngroup.2=3":                            false,
		"group.1=1:2":                                       false,
	} {
		_, err := load(t, base+three+"myid=1\n"+lines)
		if accepted {
			equal(t, err, nil)
		} else {
			mentions(t, err, "plain majority")
		}
	}
}

func TestSavedMembersAreReadBack(t *testing.T) {
	t.Chdir(t.TempDir())
	const static = base + "myid=1\ndynamicConfigFile=zoo.cfg.dynamic.1a"
	write(t, "real", three)
	if err := os.Symlink("real", "zoo.cfg.dynamic.1a"); err != nil {
		t.Fatal(err)
	}
	c := mustLoad(t, static)
	equal(t, c.ConfigVersion, 0x1a)
	next := append(c.Members[:2:2], member.Member{ID: 7, Host: "::1", PeerPort: 9, Observer: true})
	equal(t, c.SaveMembers(next, 0x2b), nil)
	equal(t, mustLoad(t, static).Members, next)
	saved, _ := os.ReadFile("real")
	mentions(t, string(saved), "\nserver.7=[::1]:9:0:observer\n")

	equal(t, mustLoad(t, base).SaveMembers(next, 1), nil)
	files, _ := os.ReadDir(".")
	equal(t, len(files), 3)
}
