package migration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/warren/test/harness"
	"example.com/warren/zk"
)

func TestAdoptionSurvivesACrashAtEachStage(t *testing.T) {
	source := harness.StartWarren(t, harness.Options{Config: warrenConfig})
	client := connect(t, source.ConnectString())
	var ops []zk.Op
	for i := range 5000 {
		ops = append(ops, zk.CreateOp(fmt.Sprint("/", i), fmt.Append(nil, i)))
	}
	_, err := client.Multi(patient(t), ops...)
	must(t, err)
	backup := filepath.Join(t.TempDir(), "backup")
	warren(t, 0, "backup", backup, "--server", source.ConnectString(), superLogin)

	m := harness.Prepare(t, harness.Warren, harness.Options{Config: warrenConfig}).Members[0]
	warren(t, 0, "export", m.DataDir, "--from", backup)
	for _, stage := range []string{"warren", "warren/log.manifest", "warren/snapshot-*", "warren.marker*"} {
		must(t, m.Start())
		// No sleep, so that the kill comes soon after the file does.
		for ctx := patient(t); ; {
			if found, _ := filepath.Glob(filepath.Join(m.DataDir, stage)); len(found) > 0 {
				break
			} else if !m.Running() || ctx.Err() != nil {
				t.Fatalf("%s never appeared", stage)
			}
		}
		m.Kill()
	}
	must(t, m.Restart())
	contains(t, warren(t, 0, "diff", source.ConnectString(), m.Addr), "5003 nodes compared, 0 differ")

	m.Kill()
	must(t, os.RemoveAll(filepath.Join(m.DataDir, "warren")))
	contains(t, refusesToStart(t, m), "from before Warren took over")
}
