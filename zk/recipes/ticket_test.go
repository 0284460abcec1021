package recipes

import "testing"

func TestASpentSequenceIsRefused(t *testing.T) {
	for counter, want := range map[string]bool{
		"0000000000": false, "2147483646": false, "2147483647": true, "-2147483648": true, "-000000001": true,
	} {
		if got := sequenceSpent(counter); got != want {
			t.Errorf("sequenceSpent(%q) = %v", counter, got)
		}
	}
}
