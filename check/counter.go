package check

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/support/unread"
)

var (
	readTooLow    = anomalyType{"read-too-low", "low read"}
	readTooHigh   = anomalyType{"read-too-high", "high read"}
	impossibleSum = anomalyType{"impossible-sum", "impossible sum"}
)

// CounterOptions describe a counter.
type CounterOptions struct {
	// Initial is the counter's value before any add. A read of nil stands for it.
	Initial int64
	// Eventual is for a counter that promises only to converge. Only its final reads are checked: those
	// that are marked Final, or whose function is final-read. Each must be the sum of some choice of adds.
	Eventual bool
}

// Counter checks a counter. An add's value is an integer of either sign, and a read returns the total.
//
// A read must count every add that was acknowledged before it began. It may count any other that
// began before it ended and did not fail. Those give a least and a greatest value, and the read must
// lie between them.
func Counter(opts CounterOptions) Checker {
	return scanner{model: "counter", functions: []string{"add", "read", "final-read"}, needsRealTime: true, judge: opts.judge}
}

// A signedTotal is the total of some adds, with the negative ones kept apart from the positive.
type signedTotal struct{ negative, positive sum }

// runningTotals returns the total of adds[:i] for every i. A failed add counts for nothing.
func runningTotals(adds []*history.Op) []signedTotal {
	totals := make([]signedTotal, len(adds)+1)
	for i, add := range adds {
		next := totals[i]
		delta, _ := add.Input.Int()
		switch {
		case add.Outcome == history.Fail:
		case delta < 0:
			next.negative = next.negative.plus(sumOf(delta))
		default:
			next.positive = next.positive.plus(sumOf(delta))
		}
		totals[i+1] = next
	}
	return totals
}

type counterScan struct {
	*scan
	CounterOptions
	// adds is in order of invocation, and acknowledged of completion.
	adds, acknowledged []*history.Op
	// possible has the running totals of adds, and certain those of acknowledged.
	possible, certain []signedTotal
}

func (o CounterOptions) judge(sc *scan) (Result, error) {
	s := counterScan{scan: sc, CounterOptions: o, adds: sc.byFunction["add"]}
	reads := s.successfulReads()
	if err := needIntegers(s.adds, reads); err != nil {
		return Result{}, err
	}
	finals := slices.DeleteFunc(slices.Clone(reads), func(read *history.Op) bool { return !isFinal(read) })
	switch {
	case len(reads) == 0:
		return neverRead("the counter was never read", s.adds), nil
	case o.Eventual && len(finals) == 0:
		return neverRead("--eventual checks only reads that are marked :final? or named final-read, and none succeeded", s.adds), nil
	case o.Eventual:
		reads = finals
	}
	s.acknowledged = byCompletion(withOutcome(history.OK, s.adds))
	s.certain, s.possible = runningTotals(s.acknowledged), runningTotals(s.adds)

	r := Result{
		Verdict: Valid, Summary: "every read is within the bounds that the adds allow",
		Counts: map[string]int{"acknowledged": len(s.acknowledged), "reads": len(reads)},
	}
	r.countUnread(s.adds, reads[len(reads)-1], nil)
	converged := len(finals) > 0
	for _, read := range reads {
		if s.stopped(read) {
			return Result{}, nil
		}
		if !s.checkBounds(read) && isFinal(read) {
			converged = false
		}
	}
	switch {
	case r.Counts[unread.WritesCount] == 0 && len(s.Ops) >= unread.LongHistory:
		r = untestedBecause("no add succeeded")
	case o.Eventual && converged:
		r.Summary = "every final read is a sum that the adds allow"
		if !s.checkSums(finals) {
			r.Notes = append(r.Notes, "The adds of unknown outcome allow too many sums to list, so only their least and greatest were checked.")
		}
	case converged && len(s.findings) > 0:
		r.Notes = append(r.Notes, "The final reads are within their bounds. For a counter that promises only to converge, give --eventual.")
	}
	return r, nil
}

func needIntegers(adds, reads []*history.Op) error {
	for _, add := range adds {
		if _, ok := add.Input.Int(); !ok {
			return history.Errorf(add.Invoke.Line, "an add's value must be a 64-bit integer, not %.60s", add.Input)
		}
	}
	for _, read := range reads {
		if _, ok := read.Output.Int(); !ok && !read.Output.IsZero() {
			return history.Errorf(read.Complete.Line, "a read must return a 64-bit integer, not %.60s", read.Output)
		}
	}
	return nil
}

func (s *counterScan) valueOf(read *history.Op) sum {
	if value, ok := read.Output.Int(); ok {
		return sumOf(value)
	}
	return sumOf(s.Initial)
}

// checkBounds reports a read that is out of its bounds, and returns whether it is within them.
func (s *counterScan) checkBounds(read *history.Op) bool {
	due := countPreceding(s.acknowledged, read)
	begun, _ := slices.BinarySearchFunc(s.adds, read.Complete.Index, func(add *history.Op, i int) int { return add.Invoke.Index - i })
	must, may := s.certain[due], s.possible[begun]
	base := sumOf(s.Initial).plus(must.negative).plus(must.positive)
	least, most := base.plus(may.negative.minus(must.negative)), base.plus(may.positive.minus(must.positive))

	kind, bound := readTooLow, least
	if value := s.valueOf(read); most.less(value) {
		kind, bound = readTooHigh, most
	} else if !value.less(least) {
		return true
	}
	s.report(kind, func() explanation {
		summary := fmt.Sprintf("#%d read %s, but %s, and %s.",
			read.Invoke.Index, read.Output, s.explainBase(base, due), explainBound(base, bound, kind))
		// The bounds rest on every earlier add. The latest ones are the likeliest to be at fault.
		return blame(read, summary, s.adds[max(begun-maxWitnesses, 0):begun]...)
	}, read.Output)
	return false
}

// checkSums reports the final reads that no choice of adds gives, though they are within their bounds.
// It returns false if the choices are too many to list.
func (s *counterScan) checkSums(finals []*history.Op) bool {
	// An add that the first final read need not count is taken to be optional for them all.
	var optional []*history.Op
	for _, add := range s.adds {
		if add.Outcome != history.Fail && !add.Precedes(finals[0]) {
			optional = append(optional, add)
		}
	}
	sums, ok := subsetSums(optional)
	if !ok {
		return false
	}
	must := s.certain[countPreceding(s.acknowledged, finals[0])]
	base := sumOf(s.Initial).plus(must.negative).plus(must.positive)
	least := base.plus(runningTotals(optional)[len(optional)].negative)
	for _, read := range finals {
		if sums.Bit(int(s.valueOf(read).minus(least).lo)) == 1 {
			continue
		}
		s.report(impossibleSum, func() explanation {
			summary := fmt.Sprintf("#%d read %s, but the adds that it must count give %s, and no choice among the %s that it may count makes up the difference.",
				read.Invoke.Index, read.Output, base, counted(len(optional), "other"))
			return blame(read, summary, optional[:min(len(optional), maxWitnesses)]...)
		}, read.Output)
	}
	return true
}

// subsetSums returns a set of bits, in which bit n says that some of the adds total n more than the
// least that any do. It gives up if that would take over a few tenths of a second.
func subsetSums(adds []*history.Op) (sums *big.Int, ok bool) {
	const maxWidth, maxWork = 1 << 24, 1 << 33
	sums = big.NewInt(1)
	shifted := new(big.Int)
	var work int64
	for _, add := range adds {
		delta, _ := add.Input.Int()
		work += int64(sums.BitLen())
		if delta < -maxWidth || delta > maxWidth || sums.BitLen() > maxWidth || work > maxWork {
			return nil, false
		}
		// To leave out a negative add is to add its size to the least total.
		shifted.Lsh(sums, uint(max(delta, -delta)))
		sums.Or(sums, shifted)
	}
	return sums, true
}

func (o CounterOptions) explainBase(base sum, adds int) string {
	if adds == 0 {
		return fmt.Sprintf("no add was acknowledged before it began, so the counter was at %s", base)
	}
	return fmt.Sprintf("the %s acknowledged before it began took the counter from %d to %s", counted(adds, "add"), o.Initial, base)
}

func explainBound(base, bound sum, kind anomalyType) string {
	verb := "raised"
	if kind == readTooLow {
		verb = "lowered"
	}
	if base == bound {
		return fmt.Sprintf("no other add could have %s it", verb)
	}
	return fmt.Sprintf("adds that were concurrent or of unknown outcome could have %s it only to %s", verb, bound)
}
