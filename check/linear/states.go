package linear

import (
	"hash/maphash"

	"github.com/faultline/faultline/check/linear/internal/search"
)

// A stateTable gives equal states one number, starting from 0.
type stateTable[S any] struct {
	equal func(a, b S) bool
	hash  func(S) uint64

	values []S
	// first and next link the states that share a hash, counting from 1.
	first map[uint64]search.State
	next  []search.State
	// free holds the numbers of forgotten states, and kept counts the states that then remained.
	free []search.State
	kept int
}

var stateSeed = maphash.MakeSeed()

func (t *stateTable[S]) hashOf(state S) uint64 {
	switch {
	case t.hash != nil:
		return t.hash(state)
	case t.equal == nil:
		return maphash.Comparable[any](stateSeed, state)
	}
	return 0
}

func (t *stateTable[S]) same(a, b S) bool {
	if t.equal != nil {
		return t.equal(a, b)
	}
	return any(a) == any(b)
}

func (t *stateTable[S]) number(state S) search.State {
	hash := t.hashOf(state)
	for n := t.first[hash]; n != 0; n = t.next[n-1] {
		if t.same(t.values[n-1], state) {
			return n - 1
		}
	}
	n := search.State(len(t.values))
	if last := len(t.free) - 1; last >= 0 {
		n, t.free = t.free[last], t.free[:last]
		t.values[n] = state
	} else {
		t.values, t.next = append(t.values, state), append(t.next, 0)
	}
	t.link(n, hash)
	return n
}

func (t *stateTable[S]) link(n search.State, hash uint64) {
	if t.first == nil {
		t.first = map[uint64]search.State{}
	}
	t.next[n], t.first[hash] = t.first[hash], n+1
}

// forget drops the states that are not live, once enough have gathered to repay the work. Otherwise
// a model whose state is a growing list would hold every version of it.
func (t *stateTable[S]) forget(live func() []search.State) {
	if inUse := len(t.values) - len(t.free); inUse < 2*t.kept+256 || len(t.free) > 0 {
		return
	}
	isLive := make([]bool, len(t.values))
	for _, n := range append(live(), 0) {
		isLive[n] = true
	}
	clear(t.first)
	for n, keep := range isLive {
		if keep {
			t.link(search.State(n), t.hashOf(t.values[n]))
		} else {
			t.values[n], t.free = *new(S), append(t.free, search.State(n))
		}
	}
	t.kept = len(t.values) - len(t.free)
}
