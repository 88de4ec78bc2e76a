package model

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"time"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/format/inside"
	"github.com/faultline/faultline/internal/spool"
	"github.com/faultline/faultline/internal/support/lazy"
	"github.com/faultline/faultline/internal/support/progress"
	"github.com/faultline/faultline/internal/support/unread"
)

// checkByKey deals the keys into pieces, each with all of their operations, however far apart those are.
func (s Spec) checkByKey(ctx context.Context, h *spool.History, m Model) (check.Result, error) {
	s, err := m.ForKeys(s)
	if err != nil {
		return check.Result{}, err
	}
	// A piece can be invalid only for lack of what is wrong with another, so the history is first held to its form.
	probe := *h.Sample
	count := uint32(h.Size()/h.Sizes.Piece) + 1
	pieces, err := h.Split(ctx, int(count), func(op *history.Op, give func(int, *history.Op)) {
		key, value := op.Key, history.Value{}
		switch {
		case s.isIgnored(op):
		case s.Independent && !op.Input.Unpack(&key, &value):
			probe.Ops = []history.Op{spool.Detached(op)}
		default:
			give(int(crc32.ChecksumIEEE([]byte(*inside.Bytes(&key)))%count), op)
		}
	})
	if err != nil {
		return check.Result{}, err
	}
	defer pieces[0].Close()
	if err := s.refusalOf(ctx, &probe); err != nil {
		return check.Result{}, err
	}
	s.Ignore, s.Why = nil, ""
	return s.checkEach(ctx, slices.DeleteFunc(slices.Clone(pieces), func(piece *spool.History) bool { return piece.Len() == 0 }))
}

// refusalOf returns the checker's complaint about a history, as far as it has one before it begins to search.
func (s Spec) refusalOf(ctx context.Context, h *history.History) error {
	stopped, stop := context.WithCancel(ctx)
	stop()
	_, err := s.Check(stopped, h)
	if _, isRefusal := errors.AsType[*history.Error](err); isRefusal {
		return err
	}
	return nil
}

// firstTurn is how long a piece is checked before the others have their turns. One hard key must not hide a violation in another.
const firstTurn = 10 * time.Second

func (s Spec) checkEach(ctx context.Context, pieces []*spool.History) (check.Result, error) {
	var all merger
	for i, count := 0, len(pieces); i < len(pieces) && ctx.Err() == nil; i++ {
		progress.Report(ctx, "checking pieces", int64(i), int64(len(pieces)))
		piece := pieces[i]
		if piece.Size() > piece.Sizes.Room {
			all.tooLong = true
			continue
		}
		turn, endTurn := progress.Listen(ctx, func(progress.Update) {}), func() {}
		if i < count {
			turn, endTurn = context.WithTimeout(turn, firstTurn)
		}
		result, err := s.Check(turn, piece.Load())
		ranOut := turn.Err() != nil && ctx.Err() == nil
		endTurn()
		switch err := cmp.Or(piece.Err(), err); {
		case err != nil || result.Verdict == check.Invalid:
			return result, err
		case ranOut && result.Verdict == check.Unknown:
			pieces = append(pieces, piece)
		default:
			all.add(result)
		}
	}
	if ctx.Err() != nil && all.undecided == nil {
		return check.Stopped(ctx, "checking the history in pieces"), nil
	}
	return all.result()
}

// A merger sums up the pieces in which no violation was found.
type merger struct {
	// These are the first results of their sorts.
	valid, untested, undecided *check.Result
	counts                     map[string]int
	tooLong                    bool
}

func (m *merger) add(r check.Result) {
	sort := &m.undecided
	if r.Verdict == check.Valid {
		sort = &m.valid
	} else if r.Cause == check.NothingTested {
		sort = &m.untested
	}
	if *sort == nil {
		*sort = &r
	}
	if r.Verdict == check.Valid && r.Exhaustive != nil && !*r.Exhaustive {
		m.valid = &r
	}
	if m.counts == nil {
		m.counts = map[string]int{}
	}
	m.counts["pieces"]++
	for name, n := range r.Counts {
		m.counts[name] += n
	}
}

// result follows the rules of [check.PerKey].
func (m *merger) result() (check.Result, error) {
	doubt := unread.Doubt(m.counts)
	switch {
	case m.tooLong:
		return check.Result{}, spool.Uncut("one of its keys has too many operations for a piece")
	case m.undecided != nil:
		return *m.undecided, nil
	case m.valid == nil:
		return *m.untested, nil
	case doubt != "":
		return check.Result{Cause: check.NothingTested, Counts: m.counts, Summary: doubt}, nil
	}
	r := *m.valid
	r.Counts, r.Notes = m.counts, nil
	r.Summary = keyCount().ReplaceAllString(r.Summary, "")
	return r, nil
}

// keyCount ends the summary of one piece.
var keyCount = lazy.Regexp(` \([\d,]+ keys?\)$`)
