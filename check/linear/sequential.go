package linear

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/check/linear/internal/register"
	"github.com/faultline/faultline/check/linear/internal/search"
)

// The bound on a sequential check that was not asked for as the level.
const (
	sequentialSteps      = 1 << 26
	sequentialStepsPerOp = 1 << 10
)

// addSequential adds to a result that is not linearizable whether it is sequentially consistent.
func (t *task) addSequential(ctx context.Context, result *check.Result) {
	steps := sequentialSteps + sequentialStepsPerOp*int64(len(t.h.Ops))
	switch t.sequence(ctx, steps).Verdict {
	case check.Valid:
		result.Summary += ", but sequentially consistent"
		result.NotRuledOut = append(result.NotRuledOut, Sequential.String())
	case check.Invalid:
		result.Summary += ", and not sequentially consistent"
		result.RuledOut = append(result.RuledOut, Sequential.String())
	default:
		result.Notes = append(result.Notes, "The check of sequential consistency reached its limit without an answer.")
	}
}

// checkSequential takes turns with linearizability, which is often far easier to show, and implies it.
func (t *task) checkSequential(ctx context.Context) check.Result {
	valid := check.Result{Verdict: check.Valid, Summary: "sequentially consistent", NotRuledOut: []string{Sequential.String()}}
	for scale := int64(1); ctx.Err() == nil; scale = min(scale*roundGrowth, 1<<20) {
		steps := int64(unlimited)
		if len(t.partsThatAre(check.Invalid)) == 0 {
			t.round(ctx, func(p *part) int64 { return scale * p.firstBudget() })
		}
		if len(t.partsThatAre(check.Valid)) == len(t.parts) {
			return valid
		}
		if len(t.partsThatAre(check.Invalid)) == 0 {
			steps = scale * sequentialSteps
		}
		switch found := t.sequence(ctx, steps); found.Verdict {
		case check.Valid:
			return valid
		case check.Invalid:
			return check.Result{
				Verdict:   check.Invalid,
				Summary:   "not sequentially consistent",
				Anomalies: []check.Anomaly{t.sequentialAnomaly(ctx, found.Proof)},
				RuledOut:  []string{Sequential.String(), Linearizable.String()},
			}
		}
	}
	result := check.Stopped(ctx, "searching all keys together for a sequential order")
	result.Summary += "; try fewer clients, a shorter history, unique writes, or a higher limit"
	return result
}

// sequence decides sequential consistency. A violation within one key is a violation of the whole,
// and is cheaper to find, so it first looks where linearizability failed.
func (t *task) sequence(ctx context.Context, steps int64) search.Finding {
	budget := search.NewBudget(ctx, steps)
	bad := t.partsThatAre(check.Invalid)
	for _, p := range bad {
		suspects := [][]search.Op{t.sequentialReducer(budget).Complete(p.restore(p.found.Proof), p.ops)}
		if len(t.parts) > 1 {
			suspects = append(suspects, p.ops)
		}
		for _, ops := range suspects {
			share := min(steps, sequentialSteps) / int64(8*len(bad))
			if found := budget.Try(share, func(b *search.Budget) search.Finding { return t.decide(ops, b) }); found.Verdict == check.Invalid {
				return found
			}
		}
	}
	budget.Stage = "searching for a sequential order"
	return t.decide(t.allOps(), budget)
}

func (t *task) allOps() (all []search.Op) {
	for _, p := range t.parts {
		all = append(all, p.ops...)
	}
	slices.SortFunc(all, byID)
	return all
}

func byID(a, b search.Op) int { return cmp.Compare(a.ID, b.ID) }

// restore returns the part's operations that ops are edited copies of.
func (p *part) restore(ops []search.Op) []search.Op {
	restored := make([]search.Op, len(ops))
	for i, op := range ops {
		at, _ := slices.BinarySearchFunc(p.ops, op, byID)
		restored[i] = p.ops[at]
	}
	return restored
}

func (t *task) system() search.System {
	return search.System{
		Machine: func(key int32) search.Machine { return t.parts[key].object },
		Process: func(id int32) int { return t.h.Ops[id].Process },
	}
}

func (t *task) decide(ops []search.Op, budget *search.Budget) search.Finding {
	sys, restated := t.system(), make([]search.Op, len(ops))
	for key, places := range placesByKey(ops) {
		o, ok := t.parts[key].object.(registerLike)
		var own []search.Op
		if ok {
			own, ok = o.asRegister(gather(ops, places), budget)
		}
		if !ok {
			return search.Sequence(sys, ops, budget)
		}
		scatter(restated, places, own)
	}
	sys.Machine = func(int32) search.Machine { return register.Machine{} }
	found := register.Sequence(sys, restated, budget)
	if found.Verdict == check.Invalid {
		found.Proof = ops
	}
	return found
}

func (t *task) sequentialReducer(budget *search.Budget) *search.Reducer {
	return &search.Reducer{Decide: t.decide, Keep: t.keepByKey, Group: func(op search.Op) int { return int(op.Key) }, Budget: budget}
}

// keepByKey asks each key's object what to keep. A key with nothing to keep goes altogether.
func (t *task) keepByKey(ops []search.Op, keep []bool, budget *search.Budget) {
	for key, places := range placesByKey(ops) {
		if own := gather(keep, places); slices.Contains(own, true) {
			t.parts[key].object.keep(gather(ops, places), own, false, budget)
			scatter(keep, places, own)
		}
	}
}

// placesByKey yields each key, in order, with the places of its operations.
func placesByKey(ops []search.Op) iter.Seq2[int32, []int] {
	places := map[int32][]int{}
	for i, op := range ops {
		places[op.Key] = append(places[op.Key], i)
	}
	return func(yield func(int32, []int) bool) {
		for _, key := range slices.Sorted(maps.Keys(places)) {
			if !yield(key, places[key]) {
				return
			}
		}
	}
}

func gather[T any](from []T, places []int) []T {
	items := make([]T, len(places))
	for i, place := range places {
		items[i] = from[place]
	}
	return items
}

func scatter[T any](into []T, places []int, items []T) {
	for i, place := range places {
		into[place] = items[i]
	}
}
