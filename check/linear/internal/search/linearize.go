package search

import (
	"slices"
	"sort"

	"github.com/faultline/faultline/check"
)

// Linearize decides whether ops have a legal order that keeps real time.
//
// It sweeps with only a few configs, which is nearly always enough to find an order. Where they all
// get stuck it goes back a little and carries more, and then further back with more again, until it
// gets past or has left none behind. So it holds the configs of a few moments, however long the
// history.
func Linearize(m Machine, ops []Op, budget *Budget) Finding {
	return newSweep(m, ops, budget).run()
}

const (
	narrowest = 2
	// checkpointEvery is the number of returns between checkpoints.
	checkpointEvery = 8
	// An unknown operation would get a narrow sweep out of most of its own mistakes, and then be
	// missed where it is needed, too far on to go back. So the last few of each class are held in
	// reserve until so many retries at one place.
	reserve, reserveRetries = 2, 3
	// refuteRetries is the number of retries after which a violation is suspected.
	refuteRetries = 5
)

// A checkpoint is a moment that a sweep can go back to.
type checkpoint struct {
	window   window
	returned int
	lossy    bool
	configs  []config
	marks    []uint64
}

func (s *sweep) run() Finding {
	last := lastRequired(s.ops)
	var (
		checkpoints []checkpoint
		// The sweep has been stuck retries times since it first reached the Return stuckAt.
		stuckAt int64
		retries int
	)
	s.width = narrowest
	for s.now < last {
		if s.returned%checkpointEvery == 0 {
			checkpoints = s.save(checkpoints)
		}
		if s.reserve = reserve; retries >= reserveRetries || s.reusable {
			s.reserve = 0
		}
		if s.begin() && s.settle() {
			if s.now > stuckAt {
				s.width, retries = max(narrowest, s.width-1-s.width/8), 0
			}
			continue
		}
		if !s.budget.Spend(1) {
			return Finding{}
		}
		if !s.lossy {
			return Finding{check.Invalid, until(s.m, s.ops, s.now)}
		}
		if s.tracing && s.now == last {
			s.fallback = s.trace()
		}
		stuckAt = max(stuckAt, s.now)
		retries++
		s.width = min(2*s.width, 1<<26)
		// The mistake is usually recent, so the distance at first grows more slowly than the width.
		back := checkpointEvery << min(max(retries/2, retries-4), 26)
		if retries >= refuteRetries && !s.tracing && !s.nested {
			if found := s.refute(stuckAt, back); found.Verdict == check.Invalid {
				return found
			}
		}
		checkpoints = s.restore(checkpoints, s.returned-back)
	}
	return Finding{Verdict: check.Valid}
}

func lastRequired(ops []Op) (last int64) {
	for i := range ops {
		if !ops[i].Optional {
			last = max(last, ops[i].Return)
		}
	}
	return last
}

// save adds a checkpoint, and thins the old ones so that the gaps between them grow with age.
func (s *sweep) save(checkpoints []checkpoint) []checkpoint {
	if !s.lossy {
		checkpoints = checkpoints[:0] // nothing is gained by going back further
	}
	for i := len(checkpoints) - 2; i > 0; i-- {
		if after := checkpoints[i+1].returned; 2*(after-checkpoints[i-1].returned) < s.returned-after {
			checkpoints = slices.Delete(checkpoints, i, i+1)
			break
		}
	}
	checkpoints = append(checkpoints, checkpoint{
		s.clone(), s.returned, s.lossy, slices.Clone(s.current.configs), slices.Clone(s.current.marks),
	})
	if s.returned%1024 == 0 {
		s.budget.report(s.called, len(s.ops))
	}
	if f, ok := s.m.(Forgetter); ok && !s.tracing && !s.nested {
		f.Forget(func() (live []State) {
			for i := range checkpoints {
				for _, c := range checkpoints[i].configs {
					live = append(live, c.state)
				}
			}
			return live
		})
	}
	return checkpoints
}

// restore goes back to when at most so many operations had returned, or else as far as it can. It
// removes that checkpoint, which is about to be saved again, and the later ones.
func (s *sweep) restore(checkpoints []checkpoint, returned int) []checkpoint {
	i := len(checkpoints) - 1
	for i > 0 && checkpoints[i].returned > returned {
		i--
	}
	c := &checkpoints[i]
	*s.window, s.returned, s.lossy = c.window, c.returned, c.lossy
	s.current.configs, s.current.marks = c.configs, c.marks
	return checkpoints[:i]
}

// refute looks for a violation at time t in easier histories than the whole: only about the last n
// operations, if the machine allows that, and with unknown operations that are never used up.
func (s *sweep) refute(t int64, n int) Finding {
	ops := s.ops[:sort.Search(len(s.ops), func(i int) bool { return s.ops[i].Call > t })]
	recent, isPart := since(s.m, ops, len(ops)-n-len(s.open))
	recent = until(s.m, recent, t)
	steps := int64(n) * int64(min(s.width, 1<<20)) * 128
	try := func(reusable bool) Finding {
		return s.budget.Try(steps, func(b *Budget) Finding {
			b.Spend(len(ops) / 8)
			part := newSweep(s.m, recent, b)
			part.reusable, part.nested = reusable, true
			return part.run()
		})
	}
	if slices.ContainsFunc(recent, func(op Op) bool { return op.Return == Never }) {
		if found := try(true); found.Verdict == check.Invalid {
			return found
		}
	}
	if isPart {
		return try(false)
	}
	return Finding{}
}

// until returns the history as it stood at time t. What was open then may or may not have happened.
func until(m Machine, ops []Op, t int64) []Op {
	var cut []Op
	for _, op := range ops {
		if op.Call > t {
			break
		}
		op.Optional = op.Optional || op.Return > t
		if !op.Optional || m.Traits(op.Kind)&ReadOnly == 0 {
			cut = append(cut, op)
		}
	}
	return cut
}

// since returns the history from an overwrite at or before ops[i], or else ops and false. A legal
// order of ops stays legal without whatever comes before the overwrite. So what overlaps that is
// left out or made optional, unless it is legal anywhere.
func since(m Machine, ops []Op, i int) ([]Op, bool) {
	weakener, canWeaken := m.(Weakener)
	for ; i > 0; i-- {
		start := ops[i]
		if canWeaken {
			start.Kind = weakener.Weaken(start.Kind)
		}
		if start.Optional || m.Traits(start.Kind)&Overwrites == 0 {
			continue
		}
		var cut []Op
		for j, op := range ops {
			switch {
			case j == i:
				op = start
			case op.Return < start.Call, op.Call < start.Return && m.Traits(op.Kind)&ReadOnly != 0:
				continue
			case op.Call < start.Return && m.Traits(op.Kind)&Total == 0:
				op.Optional = true
			}
			cut = append(cut, op)
		}
		return cut, true
	}
	return ops, false
}
