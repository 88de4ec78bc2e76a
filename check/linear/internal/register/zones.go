package register

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// A zone is the extent of a chain in real time. The chain has begun by its first Return, and is not
// over before its last Call.
type zone struct {
	firstReturn, lastCall int64
	returner, caller      int32
}

// conflict returns nil if one register's operations are linearizable. Otherwise it returns a few
// which are not, once the writers of what they saw are added.
//
// This is Gibbons and Korach's test, with chains in place of single writes. A chain must come before
// another if it begins before the other is over. A cycle of that relation always has one of length
// two within it, so it is enough to look at pairs.
func (f *flow) conflict() []int32 {
	if f.broken != nil {
		return f.broken
	}
	reached := make([]bool, len(f.ops))
	first, clash := f.zoneOf(f.initial(f.firstKey), reached)
	first.firstReturn, first.returner = math.MinInt64+1, nobody
	zones := []zone{first}
	for i := int32(0); int(i) < len(f.ops) && clash == nil; i++ {
		if f.isHead(i) {
			var z zone
			z, clash = f.zoneOf(i, reached)
			zones = append(zones, z)
		}
	}
	if clash != nil {
		return f.causes(clash...)
	}
	for i, source := range f.source {
		if source != nobody && !reached[i] {
			return f.causes(int32(i)) // it descends from a ring of compare-and-sets
		}
	}

	slices.SortFunc(zones, func(a, b zone) int { return cmp.Compare(a.firstReturn, b.firstReturn) })
	// latest[i] is the zone with the last Call of all up to i.
	latest := make([]int32, len(zones))
	for i := 1; i < len(zones); i++ {
		z, before := &zones[i], i
		if zones[i-1].firstReturn > z.lastCall {
			before = sort.Search(i, func(j int) bool { return zones[j].firstReturn > z.lastCall })
		}
		if other := &zones[latest[before-1]]; other.lastCall > z.firstReturn {
			return f.causes(other.returner, other.caller, z.returner, z.caller)
		}
		if latest[i] = latest[i-1]; z.lastCall > zones[latest[i]].lastCall {
			latest[i] = int32(i)
		}
	}
	return nil
}

// zoneOf walks the chain that starts at head. If one of its operations returned before the call of
// another that must precede it, zoneOf returns those two.
func (f *flow) zoneOf(head int32, reached []bool) (z zone, clash []int32) {
	z = zone{math.MaxInt64, math.MinInt64, nobody, nobody}
	add := func(i int32, after zone) {
		op := &f.ops[i]
		if reached[i] = true; op.Return < after.lastCall && clash == nil {
			clash = []int32{i, after.caller}
		}
		if op.Return < z.firstReturn {
			z.firstReturn, z.returner = op.Return, i
		}
		if op.Call > z.lastCall {
			z.lastCall, z.caller = op.Call, i
		}
	}
	for writer := head; writer != nobody; writer = f.heir[writer] {
		if !f.isInitial(writer) {
			add(writer, z)
		}
		written := z // reads of one value may come in any order
		for read := f.firstRead[writer]; read != nobody; read = f.nextRead[read] {
			add(read, written)
		}
	}
	return z, clash
}

func (f *flow) causes(ops ...int32) (causes []int32) {
	for _, i := range ops {
		if i != nobody {
			causes = append(causes, f.cause[i])
		}
	}
	return causes
}
