package check

import (
	"fmt"
	"slices"

	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/support/unread"
)

var inventedElement = anomalyType{"invented", "invented element"}

// QueueOptions describe a queue.
type QueueOptions struct {
	// AllowDuplicates is for a queue that delivers at least once. Duplicates are then only noted.
	AllowDuplicates bool
}

// Queue checks that a queue delivers what it was given, in any order. An enqueue's value is an
// element. A dequeue returns one, or nil if there is none, and a drain returns a list of all there are.
//
// No element may be delivered without being enqueued, or more often than it was. Each one that was
// acknowledged before the last drain began must be delivered, except that each dequeue of unknown
// outcome excuses one that no drain had found gone before it began. Without a drain that succeeded,
// missing elements give Unknown.
func Queue(opts QueueOptions) Checker {
	return scanner{
		model: "queue", functions: []string{"enqueue", "dequeue", "drain"}, needsRealTime: true, judge: opts.judge,
	}
}

// A queueItem is what is known of one element, which may be enqueued many times.
type queueItem struct {
	// attempt is the first enqueue that did not fail, or else one that did.
	attempt *history.Op
	// delivery is the latest operation to deliver the element.
	delivery *history.Op
	// offered counts the enqueues that have begun and do not fail.
	offered, delivered   int
	invented, duplicated bool
}

type queueScan struct {
	*scan
	QueueOptions
	items                 map[history.Value]*queueItem
	delivered, duplicates int
}

func (o QueueOptions) judge(sc *scan) (Result, error) {
	enqueues := sc.byFunction["enqueue"]
	s := queueScan{scan: sc, QueueOptions: o, items: make(map[history.Value]*queueItem, len(enqueues))}
	for _, op := range enqueues {
		if err := needElement(op); err != nil || s.stopped(op) {
			return Result{}, err
		}
		item := s.item(op.Input)
		if item.attempt == nil || item.attempt.Outcome == history.Fail {
			item.attempt = op
		}
	}
	err := s.checkDeliveries()
	if err != nil || s.cut {
		return Result{}, err
	}
	r := s.checkLoss()
	r.noteIf(s.duplicates, "element", "The queue duplicated %s, which is allowed.")
	return r, nil
}

func (s *queueScan) item(element history.Value) *queueItem {
	item := s.items[element]
	if item == nil {
		item = &queueItem{}
		s.items[element] = item
	}
	return item
}

// checkDeliveries takes dequeues and drains as they end, each against the enqueues begun by then.
func (s *queueScan) checkDeliveries() error {
	drains := withOutcome(history.OK, s.byFunction["drain"])
	isDrain := make(map[*history.Op]bool, len(drains))
	for _, op := range drains {
		if err := needElements(op); err != nil {
			return err
		}
		isDrain[op] = true
	}
	enqueues := s.byFunction["enqueue"]
	for _, op := range byCompletion(append(drains, withOutcome(history.OK, s.byFunction["dequeue"])...)) {
		for len(enqueues) > 0 && !op.Precedes(enqueues[0]) && !s.stopped(op) {
			if enqueues[0].Outcome != history.Fail {
				s.items[enqueues[0].Input].offered++
			}
			enqueues = enqueues[1:]
		}
		if isDrain[op] {
			for element := range op.Output.Items() {
				s.deliver(op, element)
			}
		} else if !op.Output.IsZero() {
			s.deliver(op, op.Output)
		}
	}
	return nil
}

func (s *queueScan) deliver(op *history.Op, element history.Value) {
	// Once stopped, offered may be short, and would make a sound delivery look invented.
	if s.stopped(op) {
		return
	}
	item := s.item(element)
	s.delivered++
	item.delivered++
	switch {
	case item.delivered <= item.offered, item.invented, item.duplicated:
	case item.offered == 0:
		item.invented = true
		s.report(inventedElement, func() explanation {
			return explainUnsent(op, element, item.attempt, "enqueue")
		}, element)
	case s.AllowDuplicates:
		item.duplicated = true
		s.duplicates++
	default:
		item.duplicated = true
		s.report(duplicatedElement, func() explanation {
			summary := fmt.Sprintf("By the end of #%d, %.60s had been delivered %d times, but at most %s of it could have taken effect.",
				op.Invoke.Index, element, item.delivered, counted(item.offered, "enqueue"))
			return blame(op, summary, item.attempt, item.delivery)
		}, element)
	}
	item.delivery = op
}

// undelivered matches each delivery with the earliest acknowledged enqueue of its element, and
// returns the enqueues that are left over, in order of completion.
func (s *queueScan) undelivered(acknowledged []*history.Op) []*history.Op {
	var left []*history.Op
	for _, op := range acknowledged {
		if s.stopped(op) {
			return nil
		}
		if item := s.items[op.Input]; item.delivered > 0 {
			item.delivered--
		} else {
			left = append(left, op)
		}
	}
	return left
}

func (s *queueScan) checkLoss() Result {
	acknowledged := byCompletion(withOutcome(history.OK, s.byFunction["enqueue"]))
	missing, due := s.undelivered(acknowledged), len(acknowledged)
	drains := withOutcome(history.OK, s.byFunction["drain"])
	var final *history.Op
	late, unverified := 0, len(missing)
	if len(drains) > 0 {
		final = drains[len(drains)-1]
		due = countPreceding(acknowledged, final)
		late = len(missing) - countPreceding(missing, final)
		missing, unverified = missing[:len(missing)-late], late
	}

	r := Result{Verdict: Valid, Summary: "the queue lost nothing, and delivered only what was enqueued"}
	switch {
	case s.delivered == 0 && (due == 0 || final == nil):
		r = untestedBecause("no element was delivered, or was acknowledged before a drain")
	case len(missing) == 0:
	case final == nil:
		r = undecidedLoss(missing, "no drain succeeded, so it may not be empty: end the history with a drain")
	default:
		l := s.excuse(missing, drains)
		switch {
		case l.excused == len(missing):
			r.noteIf(len(missing), "element", "Dequeues of unknown outcome excuse the %s not delivered.")
		case s.Unfinished:
			r = undecidedLoss(missing, "the recording stopped early, so its last drain is not final")
		case l.lost == 0:
			r = undecidedLoss(missing, "a drain of unknown outcome may have taken any number")
		default:
			s.reportLoss(l)
		}
	}
	r.Counts = map[string]int{"acknowledged": len(acknowledged), "delivered": s.delivered, unread.WritesCount: len(acknowledged), unread.Count: unverified}
	r.noteIf(late, "element", "Not verified: %s acknowledged after the last drain began, and not delivered.")
	return r
}

func undecidedLoss(missing []*history.Op, why string) Result {
	return Result{Cause: Ambiguous, Summary: fmt.Sprintf("the queue did not deliver %s, but %s", counted(len(missing), "acknowledged element"), why)}
}

// A loss is what is left of the missing elements, once operations of unknown outcome have taken all they can.
type loss struct {
	// excused counts the elements that dequeues may have taken, and lost those that nothing can have.
	excused, lost int
	// missing has the enqueues up to the last that is lost. All of their elements were gone by the end of
	// drain, and excuses has the dequeues of unknown outcome that had begun by then.
	missing, excuses []*history.Op
	drain            *history.Op
	// tooLate is a dequeue or a drain of unknown outcome that began afterwards, if there is one.
	tooLate *history.Op
}

// excuse takes the missing elements in order of acknowledgement. Each was gone by the end of the first
// drain to end of those that began after that, so only what had begun by then can have taken it. An
// early start is no bar, since an operation of unknown outcome can take effect at any later time.
func (s *queueScan) excuse(missing, drains []*history.Op) (l loss) {
	dequeues := withOutcome(history.Info, s.byFunction["dequeue"])
	unknownDrains := withOutcome(history.Info, s.byFunction["drain"])
	drains = byCompletion(slices.Clone(drains))
	for i, enqueue := range missing {
		for !enqueue.Precedes(drains[0]) {
			drains = drains[1:]
		}
		drain, unused := drains[0], dequeues[l.excused:]
		switch {
		case len(unused) > 0 && !drain.Precedes(unused[0]):
			l.excused++
		case len(unknownDrains) > 0 && !drain.Precedes(unknownDrains[0]):
		default:
			l.lost++
			l.missing, l.excuses, l.drain = missing[:i+1], dequeues[:l.excused], drain
		}
	}
	if tooLate := slices.Concat(dequeues[len(l.excuses):], unknownDrains); len(tooLate) > 0 {
		l.tooLate = tooLate[0]
	}
	return l
}

func (s *queueScan) reportLoss(l loss) {
	var elements []history.Value
	for _, op := range l.missing[:min(len(l.missing), maxElements)] {
		elements = append(elements, op.Input)
	}
	found := s.report(lostElement, func() explanation {
		op := l.missing[0]
		summary := fmt.Sprintf("#%d enqueued %.60s and was acknowledged before the drain #%d began, but no delivery is left to match it.",
			op.Invoke.Index, op.Input, l.drain.Invoke.Index)
		if len(l.excuses) > 0 {
			summary += fmt.Sprintf(" In all %d are missing, and dequeues of unknown outcome excuse only %d.", len(l.missing), len(l.excuses))
		}
		if l.tooLate != nil {
			summary += fmt.Sprintf(" #%d has an unknown outcome, but began after that drain had ended.", l.tooLate.Invoke.Index)
		}
		n := min(len(l.excuses), maxWitnesses-1)
		evidence := slices.Concat(l.missing[:n+1], l.excuses[:n], []*history.Op{l.tooLate})
		return blame(l.drain, summary, evidence...)
	}, elements...)
	found.Count = l.lost
}
