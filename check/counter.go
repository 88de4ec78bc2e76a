package check

import (
	"fmt"
	"slices"

	"github.com/faultline/faultline/history"
)

var (
	readTooLow  = flaw{"read-too-low", "low read"}
	readTooHigh = flaw{"read-too-high", "high read"}
)

// CounterOptions describe a counter.
type CounterOptions struct {
	// Initial is the counter's value before any add. A read of nil stands for it.
	Initial int64
}

// Counter checks a counter. An add's value is an integer of either sign, and a read returns the total.
//
// A read must count every add that was acknowledged before it began. It may count any other that
// began before it ended and did not fail. Those give a least and a greatest value, and the read must
// lie between them.
func Counter(opts CounterOptions) Checker {
	return scanner{model: "counter", functions: []string{"add", "read"}, needsRealTime: true, judge: opts.judge}
}

// A swing is the total of some adds, with the negative ones kept apart from the positive.
type swing struct{ down, up sum }

// runningSwings returns the swing of adds[:i] for every i. A failed add counts for nothing.
func runningSwings(adds []*history.Op) []swing {
	swings := make([]swing, len(adds)+1)
	for i, add := range adds {
		next := swings[i]
		switch delta, _ := add.Input.Int(); {
		case add.Outcome == history.Fail:
		case delta < 0:
			next.down = next.down.plus(sumOf(delta))
		default:
			next.up = next.up.plus(sumOf(delta))
		}
		swings[i+1] = next
	}
	return swings
}

func (o CounterOptions) judge(s *scan) (Result, error) {
	adds := s.byFunction["add"]
	for _, add := range adds {
		if _, ok := add.Input.Int(); !ok {
			return Result{}, history.Errorf(add.Invoke.Line, "an add's value must be a 64-bit integer, not %.60s", add.Input)
		}
	}
	reads := withOutcome(history.OK, s.byFunction["read"])
	if len(reads) == 0 {
		return untestedBecause("the counter was never read"), nil
	}
	acknowledged := byCompletion(withOutcome(history.OK, adds))
	certain, possible := runningSwings(acknowledged), runningSwings(adds)

	for _, read := range reads {
		if s.stopped(read) {
			break
		}
		value, ok := read.Output.Int()
		if read.Output.IsZero() {
			value = o.Initial
		} else if !ok {
			return Result{}, history.Errorf(read.Complete.Line, "a read must return a 64-bit integer, not %.60s", read.Output)
		}
		due := countPreceding(acknowledged, read)
		begun, _ := slices.BinarySearchFunc(adds, read.Complete.Index, func(add *history.Op, i int) int { return add.Invoke.Index - i })
		must, may := certain[due], possible[begun]
		base := sumOf(o.Initial).plus(must.down).plus(must.up)
		least, most := base.plus(may.down.minus(must.down)), base.plus(may.up.minus(must.up))

		kind, bound := readTooLow, least
		if most.less(sumOf(value)) {
			kind, bound = readTooHigh, most
		} else if !sumOf(value).less(least) {
			continue
		}
		s.report(kind, func() (string, []*history.Op) {
			summary := fmt.Sprintf("#%d read %s, but %s, and %s.",
				read.Invoke.Index, read.Output, o.explainBase(base, due), explainBound(base, bound, kind))
			// The bounds rest on every earlier add. The latest ones are the likeliest to be at fault.
			return summary, append([]*history.Op{read}, adds[max(begun-maxWitnesses, 0):begun]...)
		}, read.Output)
	}
	return Result{
		Verdict: Valid, Summary: "every read is within the bounds that the adds allow",
		Counts: map[string]int{"acknowledged": len(acknowledged), "reads": len(reads)},
	}, nil
}

func (o CounterOptions) explainBase(base sum, adds int) string {
	if adds == 0 {
		return fmt.Sprintf("no add was acknowledged before it began, so the counter was at %s", base)
	}
	return fmt.Sprintf("the %s acknowledged before it began took the counter from %d to %s", counted(adds, "add"), o.Initial, base)
}

func explainBound(base, bound sum, kind flaw) string {
	verb := "raised"
	if kind == readTooLow {
		verb = "lowered"
	}
	if base == bound {
		return fmt.Sprintf("no other add could have %s it", verb)
	}
	return fmt.Sprintf("adds that were concurrent or of unknown outcome could have %s it only to %s", verb, bound)
}
