package txn

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"

	"github.com/faultline/faultline/history"
)

// An Isolation names a simulated store by the level that it gives.
type Isolation string

// The stores. Each, given several clients, shows anomalies that the one before it forbids.
const (
	// StrictSerializable reads from a fresh snapshot, and commits a transaction that writes only if
	// none of its keys has changed since.
	StrictSerializable Isolation = "strict-serializable"
	// Serializable may also give a read-only transaction an old snapshot, which breaks real-time
	// order. It keeps each process's order.
	Serializable Isolation = "serializable"
	// SnapshotIsolation reads from a fresh snapshot, and commits a transaction only if none of the
	// keys that it writes has changed since. It shows write skew (G2-item).
	SnapshotIsolation Isolation = "snapshot-isolation"
	// ReadCommitted reads the latest commit. It shows lost update and read skew (G-single).
	ReadCommitted Isolation = "read-committed"
	// ReadUncommitted reads the latest write. It shows G1b and G1c, and with aborts G1a.
	ReadUncommitted Isolation = "read-uncommitted"
)

// Isolations returns every [Isolation], strongest first.
func Isolations() []Isolation {
	return []Isolation{StrictSerializable, Serializable, SnapshotIsolation, ReadCommitted, ReadUncommitted}
}

// A Simulator describes a store and its clients. Its zero value is one client of an empty,
// strict-serializable store that never fails.
//
// Clients take turns at random, one micro-op at a time. A history depends on nothing but the
// Simulator and the transactions, and is made as it is read, so it can be of any length.
type Simulator struct {
	// Isolation is StrictSerializable by default.
	Isolation Isolation
	// Initial is the state before the first transaction. It is not changed.
	Initial State
	// Concurrency is the number of clients: 1 by default.
	Concurrency int
	Seed        uint64
	// AbortRate is the share of transactions, from 0 to 1, that run and are then rolled back. A few
	// more fail on conflicts, although the store settles most of those by trying again.
	AbortRate float64
	// TimeoutRate is the share whose client gives up, records an Info, and carries on as its process
	// plus Concurrency. Half of them commit, some well after the Info.
	TimeoutRate float64
	// Bug, if set, is applied to a share of the transactions given by BugRate: 0.1 by default.
	Bug     Bug
	BugRate float64
}

// Run returns the history of the given transactions, which clients take in order as they fall idle.
// The error says which field of s is wrong.
func (s Simulator) Run(txns iter.Seq[Txn]) (iter.Seq[history.Event], error) {
	s, err := s.settle()
	if err != nil {
		return nil, err
	}
	return func(yield func(history.Event) bool) {
		next, stop := iter.Pull(txns)
		defer stop()
		newClients(s, newStore(s), next).run(yield)
	}, nil
}

// Generate returns the history of n transactions from a new [Generator]. They depend on the Seed,
// but not on the store. The store forgets the keys that are replaced, so memory does not grow with n.
func (s Simulator) Generate(opts GeneratorOptions, n int) (iter.Seq[history.Event], error) {
	s, simErr := s.settle()
	opts, genErr := opts.settle()
	if err := cmp.Or(simErr, genErr, within("number of transactions", n, 0, math.MaxInt)); err != nil {
		return nil, err
	}
	if s.Bug.needsLists() && opts.Model != ListAppend {
		return nil, fmt.Errorf("the bug %s needs the model %s", s.Bug, ListAppend)
	}
	return func(yield func(history.Event) bool) {
		gen, rng, db, left := newGenerator(opts), s.rand(generatorStream), newStore(s), n
		newClients(s, db, func() (Txn, bool) {
			if left == 0 {
				return nil, false
			}
			left--
			db.forget(gen.retired)
			return gen.Next(rng), true
		}).run(yield)
	}, nil
}

// settle fills in the defaults, and checks the rest.
func (s Simulator) settle() (Simulator, error) {
	s.Isolation = cmp.Or(s.Isolation, StrictSerializable)
	s.Concurrency = cmp.Or(s.Concurrency, 1)
	s.BugRate = cmp.Or(s.BugRate, 0.1)
	err := cmp.Or(
		oneOf("isolation level", s.Isolation, Isolations()...),
		within("concurrency", s.Concurrency, 1, 1_000_000),
		within("abort rate", s.AbortRate, 0, 1),
		within("timeout rate", s.TimeoutRate, 0, 1),
		within("bug rate", s.BugRate, 0, 1),
	)
	if err == nil && s.Bug != "" {
		err = oneOf("bug", s.Bug, Bugs()...)
	}
	return s, err
}

// Each part of a simulation has its own random numbers.
const (
	generatorStream = iota
	clientStream
	storeStream
)

func (s Simulator) rand(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(s.Seed, stream)) }
