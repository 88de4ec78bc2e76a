package linear

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/history"
)

// Register checks a register with read and write, which starts at initial.
func Register(initial history.Value, opts Options) check.Checker { return CASRegister(initial, opts) }

// CASRegister checks a register with read, write and cas, which starts at initial.
func CASRegister(initial history.Value, opts Options) check.Checker {
	type access struct {
		reads, writes bool
		from, to      history.Value
	}
	return New(Model[history.Value, access]{
		Init: initial,
		Parse: func(op *history.Op) (a access, err error) {
			switch strings.ToLower(op.F) {
			case "read":
				return access{reads: true, from: op.Output}, nil
			case "write":
				return access{writes: true, to: op.Input}, nil
			case "cas":
				if a.reads, a.writes = true, true; op.Input.Unpack(&a.from, &a.to) {
					return a, nil
				}
			}
			return a, fmt.Errorf("a register cannot %.30q %.60s", op.F, op.Input)
		},
		Step: func(v history.Value, a access) (history.Value, bool) {
			ok := !a.reads || a.from == v
			if a.writes {
				v = a.to
			}
			return v, ok
		},
		ReadOnly:  func(a access) bool { return !a.writes },
		Partition: func(op *history.Op) history.Value { return op.Key },
	}, opts)
}

// LockRules say what kind of lock [Lock] checks.
type LockRules struct {
	// Limit is how many times the owner may hold the lock at once. Zero means once.
	Limit int
	// Fenced means that an acquire returns a fencing token.
	Fenced bool
}

var unsupported = check.Func(func(context.Context, *history.History) (check.Result, error) {
	return check.Result{}, errors.ErrUnsupported
})

// KV checks strings with get, put and append.
func KV(Options) check.Checker { return unsupported }

// Mutex checks a lock that anyone may release.
func Mutex(Options) check.Checker { return unsupported }

// Lock checks a lock that belongs to a client.
func Lock(LockRules, Options) check.Checker { return unsupported }

// Semaphore checks a semaphore whose permits belong to clients.
func Semaphore(int, Options) check.Checker { return unsupported }

func plainSearch[S, O any](m Model[S, O], opts Options) check.Checker {
	if opts.Level != Linearizable || m.Step == nil || m.Partition == nil || m.ReadOnly == nil {
		return unsupported
	}
	type item struct {
		*history.Op
		parsed O
	}
	return check.Func(func(ctx context.Context, h *history.History) (check.Result, error) {
		if h.NoRealTime {
			return check.Result{}, history.Errorf(0, "linearizability needs invocations")
		}
		var keys []history.Value
		byKey := map[history.Value][]item{}
		for i := range h.Ops {
			op := &h.Ops[i]
			o, err := m.Parse(op)
			if err != nil {
				return check.Result{}, history.Errorf(op.Invoke.Line, "%v", err)
			}
			if op.Outcome == history.Fail || op.Outcome == history.Info && m.ReadOnly(o) {
				continue
			}
			key := m.Partition(op)
			if byKey[key] == nil {
				keys = append(keys, key)
			}
			byKey[key] = append(byKey[key], item{op, o})
		}
		if r, ok := check.Untested(h); ok {
			return r, nil
		}
		for _, key := range keys {
			ops := byKey[key]
			type config struct {
				done  string
				state any
			}
			seen, done := map[config]bool{}, make([]byte, len(ops))
			var try func(S) bool
			try = func(s S) bool {
				c := config{string(done), s}
				if seen[c] || ctx.Err() != nil {
					return false
				}
				seen[c] = true
				var first *history.Op
				var ready []int
				for i, op := range ops {
					if first != nil && first.Precedes(op.Op) {
						break
					}
					if done[i] == 0 {
						ready = append(ready, i)
						if op.Outcome == history.OK && (first == nil || op.Complete.Index < first.Complete.Index) {
							first = op.Op
						}
					}
				}
				slices.SortStableFunc(ready, func(i, j int) int { return int(ops[i].Outcome) - int(ops[j].Outcome) })
				return first == nil || slices.ContainsFunc(ready, func(i int) bool {
					next, ok := m.Step(s, ops[i].parsed)
					done[i] = 1
					defer func() { done[i] = 0 }()
					return ok && try(next)
				})
			}
			if try(m.Init) {
				continue
			}
			if ctx.Err() != nil {
				return check.Stopped(ctx, fmt.Sprintf("searching key %s", key)), nil
			}
			a := check.Anomaly{Type: "nonlinearizable", Count: 1, Key: key, Summary: "No order of these operations is legal."}
			for _, op := range ops {
				a.Ops = append(a.Ops, *op.Op)
			}
			return check.Result{Verdict: check.Invalid, Summary: "not linearizable", Anomalies: []check.Anomaly{a}}, nil
		}
		return check.Result{Verdict: check.Valid, Summary: "linearizable"}, nil
	})
}
