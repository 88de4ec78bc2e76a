package isolation

import (
	"strings"

	"github.com/faultline/faultline/history"
)

// A function is what a micro-op does.
type function uint8

const (
	read function = iota
	write
	appendTo
)

// A microOp is one [f key value] of a transaction.
type microOp struct {
	f          function
	key, value history.Value
}

// decode appends the micro-ops of the transaction txn, which stands on the given line.
func decode(mops []microOp, txn history.Value, line int) ([]microOp, error) {
	if !txn.IsZero() && (!txn.IsList() || txn.IsSet()) {
		return nil, history.Errorf(line, "a transaction must be a list of micro-ops, like [[:r 1 nil]], not %.60s", txn)
	}
	for item := range txn.Items() {
		var name history.Value
		var m microOp
		if !item.Unpack(&name, &m.key, &m.value) {
			return nil, history.Errorf(line, "a micro-op must be [f key value], not %.60s", item)
		}
		text, _ := name.Text()
		var ok bool
		if m.f, ok = functionNamed(text); !ok {
			if m.f, ok = functionNamed(strings.ToLower(text)); !ok {
				return nil, history.Errorf(line, "a micro-op's function must be r, w or append, not %.60s", name)
			}
		}
		mops = append(mops, m)
	}
	return mops, nil
}

func functionNamed(name string) (f function, ok bool) {
	switch name {
	case "r", "read":
		return read, true
	case "w", "write":
		return write, true
	case "append":
		return appendTo, true
	}
	return 0, false
}

// isSequence reports whether v can be the value of a list. A set cannot, since its order is lost.
func isSequence(v history.Value) bool { return v.IsZero() || v.IsList() && !v.IsSet() }
