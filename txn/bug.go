package txn

import (
	"slices"

	"github.com/faultline/faultline/history"
)

// A Bug is a way for a simulated store to mistreat a transaction.
type Bug string

// The bugs, each with the anomaly that it gives on the strict-serializable store. Most give others
// too. A bug that skips a safeguard changes nothing on a store that lacks that safeguard.
const (
	// LostUpdate commits without looking for conflicts: lost update.
	LostUpdate Bug = "lost-update"
	// WriteSkew looks for conflicts only on the keys that it writes: G2-item.
	WriteSkew Bug = "write-skew"
	// ReadSkew reads the latest commit in place of its snapshot: G-single.
	ReadSkew Bug = "read-skew"
	// StaleRead gives a read-only transaction an old snapshot, even one from before its process's
	// last write: G-single-realtime and G-single-process.
	StaleRead Bug = "stale-read"
	// TornCommit makes a transaction's writes visible one key at a time: fractured read.
	TornCommit Bug = "torn-commit"
	// DirtyRead reads writes that are not committed: G1b, and G1a if their writer then aborts.
	DirtyRead Bug = "dirty-read"
	// AbortedRead commits, and tells the client that it failed: G1a and dirty update.
	AbortedRead Bug = "aborted-read"
	// IntermediateRead makes a write visible although the key will be written again: G1b.
	IntermediateRead Bug = "intermediate-read"
	// DirtyWrite makes each write visible at once, and keeps no lock: G0. Registers do not show the
	// order of their writes, so there it is seen as G1b and G1c.
	DirtyWrite Bug = "dirty-write"
	// LostWrite acknowledges a transaction, and drops its writes or appends: lost update, and
	// cycles through process and real-time order.
	LostWrite Bug = "lost-write"
	// MissingOwnWrite hides a transaction's writes from its own reads: internal.
	MissingOwnWrite Bug = "missing-own-write"
	// FutureRead shows a read the writes that its transaction has yet to make: future read.
	FutureRead Bug = "future-read"
	// CorruptRead reads -1, in a register or at the end of a list: a value that nobody wrote.
	CorruptRead Bug = "corrupt-read"
	// DuplicateAppend appends an element twice: duplicate elements. It needs lists.
	DuplicateAppend Bug = "duplicate-append"
	// ReorderedRead swaps the last two elements of a read: incompatible order. It needs lists.
	ReorderedRead Bug = "reordered-read"
)

// Bugs returns every [Bug].
func Bugs() []Bug {
	return []Bug{
		LostUpdate, WriteSkew, ReadSkew, StaleRead, TornCommit, DirtyRead, AbortedRead, IntermediateRead,
		DirtyWrite, LostWrite, MissingOwnWrite, FutureRead, CorruptRead, DuplicateAppend, ReorderedRead,
	}
}

func (b Bug) needsLists() bool { return b == DuplicateAppend || b == ReorderedRead }

// distort returns what a client is told when a read finds v. The read is the first micro-op of rest.
func (b Bug) distort(v history.Value, rest Txn) history.Value {
	switch {
	case b == FutureRead:
		for _, m := range rest {
			if m.Key == rest[0].Key {
				v = m.after(v)
			}
		}
	case b == CorruptRead && v.IsList():
		return v.Append(history.Int(-1))
	case b == CorruptRead && !v.IsZero():
		return history.Int(-1)
	case b == ReorderedRead && v.Len() >= 2:
		items := slices.Collect(v.Items())
		slices.Reverse(items[len(items)-2:])
		return history.List(items...)
	}
	return v
}
