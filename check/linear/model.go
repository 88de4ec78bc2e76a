package linear

import (
	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/history"
)

// A Model says how an object behaves when it is used by one client at a time. S is its state, and O
// an operation together with its result. Parse is required, and one of Step and Steps.
//
// The functions are called from many goroutines, and must not change their arguments.
type Model[S, O any] struct {
	// Init is the state before any operation.
	Init S
	// Parse decodes an operation, or returns an error to refuse the history. An operation whose
	// Outcome is Info has no Output, so Step should accept it whatever it would have returned. One
	// that failed is parsed, and then left out.
	Parse func(op *history.Op) (O, error)
	// Step returns the state after op, and whether op and its result are possible in state.
	Step func(state S, op O) (S, bool)
	// Steps replaces Step in a nondeterministic model. It returns every state that op could lead
	// to, and none if op is not possible.
	Steps func(state S, op O) []S

	// Equal compares states. It is required if S cannot be compared with ==.
	Equal func(a, b S) bool
	// Hash must give Equal states the same number. Without it, a model with Equal is slow when it
	// has many states.
	Hash func(state S) uint64

	// ReadOnly reports whether op leaves every state as it was. It makes the search much faster,
	// and witnesses smaller.
	ReadOnly func(op O) bool
	// Partition names the object that op acts on. Each starts at Init. Without Partition there is
	// one object, whatever the operations' keys.
	Partition func(op *history.Op) history.Value
	// Describe shows a state in a witness. The default is [fmt.Sprint].
	Describe func(state S) string
	// Explain says why op is not possible in state, as in "the queue is empty".
	Explain func(state S, op O) string
}

// New returns a checker for a model of your own.
func New[S, O any](model Model[S, O], opts Options) check.Checker {
	return plainSearch(model, opts)
}
