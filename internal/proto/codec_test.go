package proto

import (
	"bytes"
	"reflect"
	"testing"
)

// reencodes checks that whatever decodes is within the input, and survives being encoded again.
func reencodes[T any](t *testing.T, input []byte, decode func(*Decoder) T, encode func(T) []byte) {
	d := NewDecoder(input)
	first := decode(&d)
	if !bytes.HasSuffix(input, d.Rest()) {
		t.Fatalf("%T left %x", first, d.Rest())
	}
	if d.Err() != nil {
		return
	}
	encoded := encode(first)
	d = NewDecoder(encoded)
	if second := decode(&d); d.Err() != nil || len(d.Rest()) > 0 || !bytes.Equal(encode(second), encoded) {
		t.Fatalf("%+v came back as %+v", first, second)
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(AppendACLs(nil, OpenACL()))
	f.Add(AppendStrings(nil, []string{"", "a"}))
	f.Add(AppendStat(nil, &Stat{Czxid: 1, Pzxid: -1}))
	f.Add((&ConnectRequest{Password: []byte("p"), HasReadOnly: true}).AppendFrame(nil)[4:])
	f.Add(AppendInt(nil, 1<<31-1))
	f.Add(AppendInt(nil, -2))
	f.Fuzz(func(t *testing.T, b []byte) {
		reencodes(t, b, (*Decoder).Buffer, func(v []byte) []byte { return AppendBuffer(nil, v) })
		reencodes(t, b, (*Decoder).Path, func(v string) []byte { return AppendString(nil, v) })
		reencodes(t, b, (*Decoder).Texts, func(v []string) []byte { return AppendStrings(nil, v) })
		reencodes(t, b, (*Decoder).ACLs, func(v []ACL) []byte { return AppendACLs(nil, v) })
		reencodes(t, b, (*Decoder).Stat, func(v Stat) []byte { return AppendStat(nil, &v) })
		reencodes(t, b, (*Decoder).ConnectRequest, func(v ConnectRequest) []byte { return v.AppendFrame(nil)[4:] })
		reencodes(t, b, (*Decoder).ConnectResponse, func(v ConnectResponse) []byte { return v.AppendFrame(nil)[4:] })
	})
}

func TestNullDiffersFromEmpty(t *testing.T) {
	for _, want := range [][]byte{nil, {}} {
		d := NewDecoder(AppendBuffer(nil, want))
		if got := d.Buffer(); d.Err() != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%#v came back as %#v, %v", want, got, d.Err())
		}
	}
}

func TestFalseCountsFail(t *testing.T) {
	for _, count := range []int32{-2, 2, 1<<31 - 1} {
		d := NewDecoder(AppendString(AppendInt(nil, count), "a"))
		if got := d.Texts(); d.Err() == nil || len(got) > 0 {
			t.Errorf("count %d gave %q, %v", count, got, d.Err())
		}
	}
}

func TestPathRules(t *testing.T) {
	for want, paths := range map[bool][]string{
		true:  {"/", "/a", "/a/b c", "/...", "/.a", "/\u00a0", "/\uf900", "/\uffef"},
		false: {"", "a", "/a/", "//", "/a//b", "/.", "/a/../b", "/\x00", "/\x1f", "/\x7f", "/\u009f", "/\ue000", "/\ufff0", "/\U00010000", "/\xff"},
	} {
		for _, path := range paths {
			if ValidPath(path) != want {
				t.Errorf("ValidPath(%q) = %v", path, !want)
			}
		}
	}
}
