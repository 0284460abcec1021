package apache

import (
	"errors"
	"fmt"
)

var errDigest = errors.New("the tree does not match Apache's digest")

// replay applies logs to a snapshot and checks the result.
type replay struct {
	*snapshot
	file   file
	opts   Options
	result *Result
	// last is the zxid that the tree has reached.
	last int64
	// seen is the zxid in the name of a newer, damaged snapshot.
	seen int64
	// mismatch is the first digest that differed while the tree might still have been fuzzy.
	mismatch error
}

// follows reports whether no transaction can lie between two zxids. A lost end
// of an epoch looks the same, and shows only in the digest.
func follows(last, next int64) bool {
	return next == last+1 || next>>32 > last>>32 && uint32(next) == 1
}

func (r *replay) apply(name string, txn *Txn, offset int64) error {
	if txn.Zxid <= r.last {
		return nil
	}
	if !follows(r.last, txn.Zxid) {
		return &Damage{name, offset, fmt.Errorf("zxid %#x follows %#x: the transactions between them are missing", txn.Zxid, r.last)}
	}
	if r.file.path == "" && r.last == 0 && txn.Zxid>>32 > 1 && !r.opts.TrustEmpty {
		return &Damage{name, offset, fmt.Errorf("there is no snapshot and the logs begin at zxid %#x; "+
			"if nothing was written before that, set snapshot.trust.empty=true", txn.Zxid)}
	}
	r.tree.apply(txn)
	r.last = txn.Zxid
	r.result.Transactions++
	if err := r.compare(txn.digest, name, offset); err != nil {
		return err
	}
	return r.compareTrailer()
}

func (r *replay) compareTrailer() error {
	if r.digestZxid != r.last || r.last == 0 {
		return nil
	}
	return r.compare(r.digest, r.file.path, r.digestOffset)
}

// compare checks the tree against one of Apache's digests. Where fuzziness ends
// is not known exactly, since a snapshot can catch part of one more transaction
// than its trailer names. So a mismatch stands until a digest matches; from then
// on the tree is exact, and every digest must match.
func (r *replay) compare(d digest, name string, offset int64) error {
	if d.version != digestVersion || r.opts.IgnoreDigest || r.last < r.reaches {
		return nil
	}
	if r.tree.digest.matches(d) {
		r.mismatch = nil
		r.result.DigestsMatched++
		return nil
	}
	if r.mismatch == nil {
		r.mismatch = &Damage{name, offset, fmt.Errorf("%w at zxid %#x; to take the tree as it is, as Apache would, "+
			"set digest.enabled=false", errDigest, r.last)}
	}
	if r.result.DigestsMatched > 0 {
		return r.mismatch
	}
	return nil
}

// reached checks that the logs go as far as a snapshot shows that the server went.
func (r *replay) reached(zxid int64, snapshotPath string) error {
	// The first zxid of an epoch names no transaction.
	if zxid <= r.last || uint32(zxid) == 0 && r.result.Transactions > 0 {
		return nil
	}
	return &aheadError{snapshotPath, zxid, r.last}
}

// aheadError reports a snapshot that the logs cannot make consistent.
type aheadError struct {
	file            string
	reached, logged int64
}

func (e *aheadError) Error() string {
	return fmt.Sprintf("%s shows that the server reached zxid %#x, but the logs end at %#x; a log is missing, or dataLogDir is wrong",
		e.file, e.reached, e.logged)
}
