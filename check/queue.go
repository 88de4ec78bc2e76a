package check

import (
	"fmt"
	"slices"

	"github.com/faultline/faultline/history"
)

var inventedElement = flaw{"invented", "invented element"}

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
// outcome excuses one. Without a drain that succeeded, missing elements give Unknown.
func Queue(opts QueueOptions) Checker {
	return scanner{
		model: "queue", functions: []string{"enqueue", "dequeue", "drain"}, needsRealTime: true, judge: opts.judge,
	}
}

// A parcel is what is known of one element, which may be enqueued many times.
type parcel struct {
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
	parcels               map[history.Value]*parcel
	delivered, duplicates int
}

func (o QueueOptions) judge(sc *scan) (Result, error) {
	enqueues := sc.byFunction["enqueue"]
	s := queueScan{scan: sc, QueueOptions: o, parcels: make(map[history.Value]*parcel, len(enqueues))}
	for _, op := range enqueues {
		if err := needElement(op); err != nil || s.stopped(op) {
			return Result{}, err
		}
		if p := s.parcel(op.Input); p.attempt == nil || p.attempt.Outcome == history.Fail {
			p.attempt = op
		}
	}
	if err := s.checkDeliveries(); err != nil || s.cut {
		return Result{}, err
	}
	r := s.checkLoss()
	r.noteIf(s.duplicates, "element", "The queue duplicated %s, which is allowed.")
	return r, nil
}

func (s *queueScan) parcel(element history.Value) *parcel {
	p := s.parcels[element]
	if p == nil {
		p = &parcel{}
		s.parcels[element] = p
	}
	return p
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
		for ; len(enqueues) > 0 && !op.Precedes(enqueues[0]) && !s.stopped(op); enqueues = enqueues[1:] {
			if enqueues[0].Outcome != history.Fail {
				s.parcels[enqueues[0].Input].offered++
			}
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
	p := s.parcel(element)
	s.delivered++
	switch p.delivered++; {
	case p.delivered <= p.offered, p.invented, p.duplicated:
	case p.offered == 0:
		p.invented = true
		s.report(inventedElement, func() (string, []*history.Op) {
			return explainUnsent(op, element, p.attempt, "enqueue")
		}, element)
	case s.AllowDuplicates:
		p.duplicated = true
		s.duplicates++
	default:
		p.duplicated = true
		s.report(duplicatedElement, func() (string, []*history.Op) {
			return fmt.Sprintf("By the end of #%d, %.60s had been delivered %d times, but at most %s of it could have taken effect.",
				op.Invoke.Index, element, p.delivered, counted(p.offered, "enqueue")), []*history.Op{p.attempt, p.delivery, op}
		}, element)
	}
	p.delivery = op
}

// undelivered matches each delivery with the earliest acknowledged enqueue of its element, and
// returns the enqueues that are left over, in order of completion.
func (s *queueScan) undelivered(acknowledged []*history.Op) []*history.Op {
	var left []*history.Op
	for _, op := range acknowledged {
		if s.stopped(op) {
			return nil
		}
		if p := s.parcels[op.Input]; p.delivered > 0 {
			p.delivered--
		} else {
			left = append(left, op)
		}
	}
	return left
}

func (s *queueScan) checkLoss() Result {
	acknowledged := byCompletion(withOutcome(history.OK, s.byFunction["enqueue"]))
	missing, due := s.undelivered(acknowledged), len(acknowledged)
	drains, excuses := withOutcome(history.OK, s.byFunction["drain"]), withOutcome(history.Info, s.byFunction["dequeue"])
	var final *history.Op
	late := 0
	if len(drains) > 0 {
		final = drains[len(drains)-1]
		due = countPreceding(acknowledged, final)
		late = len(missing) - countPreceding(missing, final)
		missing = missing[:len(missing)-late]
	}

	r := Result{Verdict: Valid, Summary: "the queue lost nothing, and delivered only what was enqueued"}
	unsure := func(why string) Result {
		return Result{Cause: Ambiguous, Summary: fmt.Sprintf("the queue did not deliver %s, but %s", counted(len(missing), "acknowledged element"), why)}
	}
	switch {
	case s.delivered == 0 && (due == 0 || final == nil):
		r = untestedBecause("no element was delivered, or was acknowledged before a drain")
	case len(missing) == 0:
	case final == nil:
		r = unsure("no drain succeeded, so it may not be empty: end the history with a drain")
	case len(missing) <= len(excuses):
		r.noteIf(len(missing), "element", "Dequeues of unknown outcome excuse the %s not delivered.")
	case s.Unfinished:
		r = unsure("the recording stopped early, so its last drain is not final")
	case len(withOutcome(history.Info, s.byFunction["drain"])) > 0:
		r = unsure("a drain of unknown outcome may have taken any number")
	default:
		s.reportLoss(missing, excuses, final)
	}
	r.Counts = map[string]int{"acknowledged": len(acknowledged), "delivered": s.delivered}
	r.noteIf(late, "element", "Not verified: %s acknowledged after the last drain began, and not delivered.")
	return r
}

func (s *queueScan) reportLoss(missing, excuses []*history.Op, final *history.Op) {
	var elements []history.Value
	for _, op := range missing[:min(len(missing), maxElements)] {
		elements = append(elements, op.Input)
	}
	found := s.report(lostElement, func() (string, []*history.Op) {
		op := missing[0]
		summary := fmt.Sprintf("#%d enqueued %.60s and was acknowledged before the last drain, #%d, began, but no delivery is left to match it.",
			op.Invoke.Index, op.Input, final.Invoke.Index)
		if len(excuses) > 0 {
			summary += fmt.Sprintf(" In all %d are missing, and dequeues of unknown outcome excuse only %d.", len(missing), len(excuses))
		}
		n := min(len(excuses), maxWitnesses-1)
		return summary, slices.Concat(missing[:n+1], excuses[:n], []*history.Op{final})
	}, elements...)
	found.Count = len(missing) - len(excuses)
}
