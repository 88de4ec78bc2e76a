package workload

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/model"
)

// A GetSetClient reads and writes numbered registers.
type GetSetClient interface {
	// Read returns the key's value, or nil if it was never written. A value that is no integer
	// should be returned as it is, so that it is reported.
	Read(ctx context.Context, key int64) (history.Value, error)
	Write(ctx context.Context, key, value int64) error
	io.Closer
}

// A RegisterClient can also compare and set.
type RegisterClient interface {
	GetSetClient
	// CompareAndSet writes value if the key holds expected, and reports whether it did.
	CompareAndSet(ctx context.Context, key, expected, value int64) (bool, error)
}

// GetSet returns the workload that reads and writes 8 keys, and checks that each is linearizable.
// No value is written twice.
func GetSet[C GetSetClient](open Opener[C]) faultline.Workload {
	const keys = 8
	return faultline.Workload{
		Name: "getset",
		Run: with(open, func(s *session[C]) {
			for s.Next() {
				if key := s.Rand.Int64N(keys); s.onlyReads() || s.Rand.IntN(4) == 0 {
					read(s, key)
				} else {
					write(s, key, s.Unique())
				}
			}
		}),
		Final:   with(open, func(s *session[C]) { readEach(s, 0, keys) }),
		Checker: model.Spec{Model: "register", Independent: true, ThenSequential: true},
	}
}

// Register returns the workload that reads, writes, and compares and sets, and checks that each key
// is linearizable. Three keys are in use at a time, and each second a new one replaces the oldest.
// Those of the last minute are still read now and then, and at the end. No value is written twice,
// so a read names the write that it saw.
func Register[C RegisterClient](open Opener[C]) faultline.Workload {
	// An outage can outlast every key in use, so only an older one can show what it lost.
	const keys, remembered = 3, 60
	oldest := func(s *session[C]) int64 { return int64(s.Elapsed() / time.Second) }
	return faultline.Workload{
		Name: "register",
		Run: with(open, func(s *session[C]) {
			// What the client last knew of each key in use, so that its comparisons often match.
			var known [keys]struct{ key, value int64 }
			for s.Next() {
				key, choice, value := oldest(s)+s.Rand.Int64N(keys), s.Rand.IntN(4), s.Unique()
				last, ok := &known[key%keys], false
				switch isRead := s.onlyReads() || choice == 0; {
				case isRead && s.Rand.IntN(16) == 0:
					read(s, key-s.Rand.Int64N(min(key, remembered)+1))
					continue
				case isRead:
					seen, _ := read(s, key)
					value, ok = seen.Int()
				case choice == 1 || last.key != key || last.value == 0:
					ok = write(s, key, value)
				default:
					ok = compareAndSet(s, key, last.value, value)
				}
				if last.key, last.value = key, value; !ok {
					last.value = 0
				}
			}
		}),
		Final:   with(open, func(s *session[C]) { readEach(s, max(oldest(s)-remembered, 0), oldest(s)+keys) }),
		Checker: model.Spec{Model: "cas-register", Independent: true, ThenSequential: true},
	}
}

// keyed is a value in Jepsen's form for independent keys.
func keyed(key int64, value history.Value) history.Value {
	return history.List(history.Int(key), value)
}

func read[C GetSetClient](s *session[C], key int64) (value history.Value, ok bool) {
	ok = s.do("read", keyed(key, history.Value{}), func(ctx context.Context) (_ history.Value, err error) {
		value, err = s.conn.Read(ctx, key)
		return keyed(key, value), faultline.Definite(err) // a read has no effect to be unsure of
	})
	return value, ok
}

func readEach[C GetSetClient](s *session[C], from, to int64) {
	for key := from; key < to; key++ {
		s.persist(func() bool {
			_, ok := read(s, key)
			return ok
		})
	}
}

func write[C GetSetClient](s *session[C], key, value int64) bool {
	input := history.Ints(key, value)
	return s.do("write", input, func(ctx context.Context) (history.Value, error) {
		return input, s.conn.Write(ctx, key, value)
	})
}

var errMismatch = faultline.Definite(errors.New("the comparison did not match"))

func compareAndSet[C RegisterClient](s *session[C], key, expected, value int64) bool {
	input := keyed(key, history.Ints(expected, value))
	return s.do("cas", input, func(ctx context.Context) (history.Value, error) {
		swapped, err := s.conn.CompareAndSet(ctx, key, expected, value)
		return input, unless(swapped, err, errMismatch)
	})
}
