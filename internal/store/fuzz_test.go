package store

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
)

// resum gives a block the right checksum, so that a decoder looks further.
func resum(block []byte) []byte {
	block = slices.Clone(block[:max(len(block)-checksumSize, 0)])
	return le.AppendUint32(block, checksum(block))
}

func FuzzSegment(f *testing.F) {
	seg := segment{Number: 1, Salt: 42, Size: sectorSize}
	var records []byte
	for _, first := range []uint64{1, 3} {
		record := make([]byte, sectorSize)
		offset := int64(sectorSize + len(records))
		encodeRecord(record, recordHeader{salt: seg.Salt, offset: offset, synced: offset}, makeEntries(first, first+3, first, 20))
		records = append(records, record...)
	}
	f.Add(records, uint8(2))
	f.Fuzz(func(t *testing.T, records []byte, snapshotIndex uint8) {
		file := append(seg.header(), records...)
		for at := sectorSize; at+sectorSize <= len(file); at += sectorSize {
			le.PutUint32(file[at+72:], checksum(file[at+recordHeaderSize:at+sectorSize]))
			copy(file[at:], resum(file[at:at+recordHeaderSize]))
		}
		log := replay{snapshot: Snapshot{Index: uint64(snapshotIndex), Term: 1}}
		found, err := scanSegment(seg, file, log.record)
		if err != nil {
			if !errors.Is(err, ErrDamaged) {
				t.Fatal(err)
			}
			return
		}
		if found.synced > found.end || found.end > found.tornEnd || found.tornEnd > int64(len(file)) {
			t.Fatalf("%+v in %d bytes", found, len(file))
		}
		for i, e := range log.entries {
			if e.GetIndex() != log.snapshot.Index+1+uint64(i) {
				t.Fatalf("entry %d at position %d after snapshot %d", e.GetIndex(), i, log.snapshot.Index)
			}
		}
	})
}

func FuzzManifest(f *testing.F) {
	f.Add(encodeBlock(logManifestMagic, logManifest{StoreID: 1}, []segment{{Number: 1}, {Number: 2}}))
	f.Add(encodeBlock(snapshotManifestMagic, snapshotManifest{1, 2}, []snapshotFile{{Serial: 3}}))
	f.Fuzz(func(t *testing.T, block []byte) {
		block = resum(block)
		checkManifest[logManifest, segment](t, logManifestMagic, block)
		checkManifest[snapshotManifest, snapshotFile](t, snapshotManifestMagic, block)
	})
}

func checkManifest[Head, Item any](t *testing.T, magic string, block []byte) {
	var head Head
	items, err := decodeManifest[Item](magic, block, &head)
	if err == nil && len(encodeBlock(magic, head, items)) != len(block) {
		t.Fatalf("%d bytes decoded to %+v %+v", len(block), head, items)
	}
}

func FuzzSnapshot(f *testing.F) {
	var file bytes.Buffer
	must(f, EncodeSnapshot(&file, 5, 2, writeContents(5)))
	f.Add(file.Bytes())
	f.Add(file.Bytes()[snapshotHeaderSize+frameHeaderSize : file.Len()-frameHeaderSize])
	f.Fuzz(func(t *testing.T, data []byte) {
		// Once as a whole file, once as the compressed stream inside sound frames.
		header := encodeBlock(snapshotMagic, position{5, 2})
		framed := bytes.NewBuffer(header)
		frames := frameWriter{w: framed, sum: le.Uint32(header[snapshotHeaderSize-checksumSize:])}
		_, err := frames.Write(data)
		must(t, errors.Join(err, frames.writeFrame(nil)))
		for _, file := range [][]byte{data, framed.Bytes()} {
			snap, err := DecodeSnapshot(bytes.NewReader(file), func(r io.Reader) error {
				_, err := io.Copy(io.Discard, io.LimitReader(r, 1<<20))
				return err
			})
			if err == nil && snap.Size != int64(len(file)) {
				t.Fatalf("size %d of %d", snap.Size, len(file))
			}
		}
	})
}

func TestLargeSnapshotIsVerifiedToItsEnd(t *testing.T) {
	data := make([]byte, 1<<20)
	_, err := rand.NewChaCha8([32]byte{}).Read(data)
	must(t, err)
	var buf bytes.Buffer
	must(t, EncodeSnapshot(&buf, 5, 2, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}))
	file := buf.Bytes()
	var got []byte
	snap, err := DecodeSnapshot(bytes.NewReader(file), func(r io.Reader) (err error) {
		got, err = io.ReadAll(r)
		return err
	})
	if err != nil || snap != (Snapshot{5, 2, int64(len(file))}) || !bytes.Equal(got, data) {
		t.Fatalf("%+v, %d bytes, %v", snap, len(got), err)
	}
	flipped := slices.Clone(file)
	flipped[len(file)-100]++
	second := snapshotHeaderSize + frameHeaderSize + int(le.Uint32(file[snapshotHeaderSize:]))
	for name, file := range map[string][]byte{
		"flipped":       flipped,
		"no end":        file[:len(file)-frameHeaderSize],
		"extended":      append(slices.Clone(file), 0),
		"frame dropped": slices.Concat(file[:snapshotHeaderSize], file[second:]),
	} {
		if _, err := DecodeSnapshot(bytes.NewReader(file), func(io.Reader) error { return nil }); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
