package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/faultline/faultline/history"
)

var (
	lostElement       = flaw{"lost", "lost element"}
	unexpectedElement = flaw{"unexpected", "unexpected element"}
	staleSetRead      = flaw{"stale-read", "stale read"}
	duplicatedElement = flaw{"duplicated", "duplicated element"}
)

// SetOptions say what a set promises.
type SetOptions struct {
	// FreshReads holds every read, and not just the final one, to what was acknowledged before it began.
	FreshReads bool
}

// Set checks a set that only grows. An add's value is an element, and a read returns all of them.
//
// A final read must hold every element that was acknowledged before it began. The last read to begin of
// those that succeeded is final, and so is any whose function is final-read. By default, others may be
// stale. No read may hold an element twice, or one that cannot have been added yet.
func Set(opts SetOptions) Checker {
	return scanner{model: "set", functions: []string{"add", "read", "final-read"}, needsRealTime: true, judge: opts.judge}
}

// A member is what is known of one element.
type member struct {
	// attempt is the first add that did not fail, or else one that did.
	attempt *history.Op
	// acknowledged is the add that succeeded first.
	acknowledged *history.Op
	// seen is the latest read to hold the element.
	seen                   *history.Op
	unexpected, duplicated bool
}

type setScan struct {
	*scan
	SetOptions
	members map[history.Value]*member
	// acknowledgements has each element's acknowledged add, in order of completion.
	acknowledgements []*history.Op
}

func (o SetOptions) judge(sc *scan) (Result, error) {
	s := setScan{scan: sc, SetOptions: o}
	if err := s.readAdds(); err != nil || s.cut {
		return Result{}, err
	}
	reads := withOutcome(history.OK, slices.Concat(s.byFunction["read"], s.byFunction["final-read"]))
	slices.SortFunc(reads, func(a, b *history.Op) int { return a.Invoke.Index - b.Invoke.Index })
	if len(reads) == 0 {
		return untestedBecause("the set was never read"), nil
	}
	final := reads[len(reads)-1]
	var stale []*history.Op
	for _, read := range reads {
		if err := needElements(read); err != nil {
			return Result{}, err
		}
		if !s.checkRead(read) && read != final {
			stale = append(stale, read)
		}
		if s.stopped(read) {
			return Result{}, nil
		}
	}
	if i := slices.IndexFunc(stale, func(read *history.Op) bool { return strings.EqualFold(read.F, "final-read") }); i >= 0 {
		final = stale[i]
		stale = slices.Delete(stale, i, i+1)
		for element := range final.Output.Items() {
			s.members[element].seen = final
		}
	}
	r := s.checkFinal(final)
	r.Counts["reads"] = len(reads)
	switch {
	case !o.FreshReads:
		r.noteIf(len(stale), "earlier read", "%s missed an acknowledged element. Only the final read must hold them all.")
	case !slices.ContainsFunc(s.findings, func(f *finding) bool { return f.flaw == lostElement }): // a loss would explain them
		for _, read := range stale {
			s.report(staleSetRead, func() (string, []*history.Op) { return s.explainStale(read) })
		}
	}
	return r, nil
}

func (s *setScan) explainStale(read *history.Op) (string, []*history.Op) {
	holds := map[history.Value]bool{}
	for element := range read.Output.Items() {
		holds[element] = true
	}
	// The acknowledgements are in order, so the first that it lacks came before it.
	add := s.acknowledgements[slices.IndexFunc(s.acknowledgements, func(add *history.Op) bool { return !holds[add.Input] })]
	return fmt.Sprintf("#%d added %.60s and was acknowledged, but #%d began later and lacks it.", add.Invoke.Index, add.Input, read.Invoke.Index),
		[]*history.Op{add, read}
}

func (s *setScan) readAdds() error {
	adds := s.byFunction["add"]
	s.members = make(map[history.Value]*member, len(adds))
	for _, add := range adds {
		if err := needElement(add); err != nil || s.stopped(add) {
			return err
		}
		if m := s.member(add.Input); m.attempt == nil || m.attempt.Outcome == history.Fail {
			m.attempt = add
		}
	}
	for _, add := range byCompletion(withOutcome(history.OK, adds)) {
		if s.stopped(add) {
			break
		}
		if m := s.members[add.Input]; m.acknowledged == nil {
			m.acknowledged = add
			s.acknowledgements = append(s.acknowledgements, add)
		}
	}
	return nil
}

func (s *setScan) member(element history.Value) *member {
	m := s.members[element]
	if m == nil {
		m = &member{}
		s.members[element] = m
	}
	return m
}

// checkRead reports what the read should not hold, and returns whether it holds all that was
// acknowledged before it began. It counts those, since looking for each would take quadratic time.
func (s *setScan) checkRead(read *history.Op) (complete bool) {
	due := countPreceding(s.acknowledgements, read)
	for element := range read.Output.Items() {
		if s.stopped(read) {
			break
		}
		m := s.member(element)
		if m.seen == read {
			if !m.duplicated {
				m.duplicated = true
				s.report(duplicatedElement, func() (string, []*history.Op) {
					return fmt.Sprintf("#%d returned %.60s more than once.", read.Invoke.Index, element), []*history.Op{read, m.attempt}
				}, element)
			}
			continue
		}
		m.seen = read
		if m.acknowledged != nil && m.acknowledged.Precedes(read) {
			due--
		}
		if !m.unexpected && (m.attempt == nil || m.attempt.Outcome == history.Fail || read.Precedes(m.attempt)) {
			m.unexpected = true
			s.report(unexpectedElement, func() (string, []*history.Op) {
				return explainUnsent(read, element, m.attempt, "add")
			}, element)
		}
	}
	return due == 0
}

// checkFinal looks for lost elements, after every read has been through checkRead.
func (s *setScan) checkFinal(final *history.Op) Result {
	var missing, unverified, seen, vanished int
	for _, add := range s.acknowledgements {
		switch {
		case s.stopped(add), s.members[add.Input].seen == final:
		case !add.Precedes(final):
			unverified++
		case s.Unfinished && !s.FreshReads:
			missing++
		default:
			s.report(lostElement, func() (string, []*history.Op) {
				return fmt.Sprintf("#%d added %.60s and was acknowledged, but the final read, #%d, began later and lacks it.",
					add.Invoke.Index, add.Input, final.Invoke.Index), []*history.Op{add, final}
			}, add.Input)
		}
	}
	for _, m := range s.members {
		if m.seen != nil && !m.unexpected {
			seen++
			if m.acknowledged == nil && m.seen.Precedes(final) {
				vanished++
			}
		}
	}

	r := Result{Verdict: Valid, Summary: "the set lost nothing, and holds only what was added"}
	switch {
	case missing > 0:
		r = Result{Cause: Ambiguous, Summary: fmt.Sprintf("the last read lacks %s, but the recording stopped early, so it may just be stale",
			counted(missing, "acknowledged element"))}
	case seen == 0:
		r = untestedBecause("no add was acknowledged before the final read, or seen by any read")
	}
	r.Counts = map[string]int{"acknowledged": len(s.acknowledgements), "seen": seen}
	r.noteIf(unverified, "element", "Not verified: %s acknowledged after the final read began, and not in it.")
	r.noteIf(vanished, "element", "The final read lacks %s that an earlier read held, but no add acknowledged.")
	return r
}
