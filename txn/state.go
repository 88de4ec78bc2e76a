package txn

import (
	"maps"

	"github.com/faultline/faultline/history"
)

// A State maps keys to values. A key that is absent reads as nil, and one that holds no list is
// appended to as if it held an empty one. The nil State is empty.
type State map[history.Value]history.Value

// Step is the interpreter. It returns the state after m, and m with its read filled in.
// It copies s, and does not change it.
func (s State) Step(m MicroOp) (State, MicroOp) {
	next := s.clone()
	return next, next.apply(m)
}

// Run plays transactions one at a time. It returns the state after the last, and the sequential
// history: the transactions with their reads filled in. It changes neither s nor txns.
func (s State) Run(txns ...Txn) (State, []Txn) {
	next := s.clone()
	done := make([]Txn, len(txns))
	for i, t := range txns {
		done[i] = make(Txn, len(t))
		for j, m := range t {
			done[i][j] = next.apply(m)
		}
	}
	return next, done
}

func (s State) clone() State {
	next := make(State, len(s))
	maps.Copy(next, s)
	return next
}

// apply is Step in place.
func (s State) apply(m MicroOp) MicroOp {
	if m.F == Read {
		m.Value = s[m.Key]
	} else {
		s[m.Key] = m.after(s[m.Key])
	}
	return m
}

// after returns what m leaves in a key that held v.
func (m MicroOp) after(v history.Value) history.Value {
	switch m.F {
	case Write:
		return m.Value
	case Append:
		return v.Append(m.Value)
	}
	return v
}
