package main

import "testing"

func TestParseAfter(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "010": 10, "0x10000000A": 1<<32 + 10, " 0X1f": 31} {
		if got, err := parseAfter(text); got != want || err != nil {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "1f", "0x", "0x8000000000000000"} {
		if got, err := parseAfter(text); err == nil {
			t.Errorf("%q gave %d", text, got)
		}
	}
}
