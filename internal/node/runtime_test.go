package node

import (
	"runtime"
	"testing"
)

func TestOneCoreGetsMoreProcessorsUnlessTheOperatorChose(t *testing.T) {
	t.Setenv("GOGC", "100")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for setting, want := range map[string]int{"": minProcessors, "1": 1} {
		t.Setenv("GOMAXPROCS", setting)
		runtime.GOMAXPROCS(1)
		TuneRuntime()
		if got := runtime.GOMAXPROCS(0); got != want {
			t.Errorf("with GOMAXPROCS=%q there are %d processors, want %d", setting, got, want)
		}
	}
}
