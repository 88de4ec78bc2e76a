package isolation

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/faultline/faultline/history"
)

// A ranking is the order of each key's versions that a saturation's sorting gives.
type ranking struct {
	// versions holds each key's versions in order, from starts[key] to starts[key+1].
	versions, starts []int32
	// rank is each version's place in versions.
	rank []int32
}

func (s *saturation) rank() ranking {
	most := 0
	for i := range s.keys {
		most += len(s.keys[i].listed) + len(s.keys[i].open)
	}
	r := ranking{make([]int32, 0, most), make([]int32, 1, len(s.keys)+1), make([]int32, len(s.mops))}
	for i := range s.keys {
		k := &s.keys[i]
		for _, w := range k.listed {
			if s.mops[w].is(isFinal) {
				r.versions = append(r.versions, w)
			}
		}
		begin := len(r.versions)
		r.versions = append(r.versions, k.open...)
		slices.SortFunc(r.versions[begin:], func(a, b int32) int { return cmp.Compare(s.place(a), s.place(b)) })
		r.starts = append(r.starts, int32(len(r.versions)))
	}
	for i, w := range r.versions {
		r.rank[w] = int32(i)
	}
	return r
}

// stale reports whether at is a read that the order puts after a newer version than it saw, and
// returns the rank of the first such version. No other read can be a miss that the order breaks.
func (s *saturation) stale(r *ranking, at int32) (rank int32, ok bool) {
	m := &s.mops[at]
	if m.is(isWrite) || m.source == none {
		return 0, false
	}
	if rank = r.starts[m.key]; m.source != initial {
		rank = r.rank[m.source] + 1
	}
	return rank, rank < r.starts[m.key+1] && s.place(r.versions[rank]) < s.place(at)
}

func (s *saturation) findMisses(ctx context.Context) error {
	r := &s.ranking
	if s.view.direct() && s.round == 1 {
		if err := s.findDirectMisses(ctx, r); err != nil || len(s.final) > 0 {
			return err
		}
	}
	if s.view.paths() == 0 {
		return nil
	}
	return s.findDistantMisses(ctx, r)
}

// findDirectMisses finds every miss of a transaction that the reader read from. For registers that
// includes those that the order satisfies, so that one round is enough.
func (s *saturation) findDirectMisses(ctx context.Context, r *ranking) error {
	lastReader := make([]int32, len(s.txns)) // counting from 1
	observe := func(via, writer int32) {
		reader := s.writer(via)
		if lastReader[writer] == reader+1 {
			return
		}
		lastReader[writer] = reader + 1
		for at, w := range s.shared(reader, writer) {
			m := &s.mops[at]
			if m.is(isWrite) || m.source == none || m.source == w || !s.mops[w].is(isFinal) ||
				s.view.miss == missedObserved && at < via || s.lists && s.place(w) <= s.place(m.source) {
				continue
			}
			s.note(miss{at, w, via})
		}
	}
	for txn := range int32(len(s.txns)) {
		if txn%256 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		// floor is the place of the first writer that any of a list's reads may have missed.
		floor := s.sorting.Place[txn]
		for at := s.first[txn]; s.lists && at < s.first[txn+1]; at++ {
			if rank, ok := s.stale(r, at); ok {
				floor = min(floor, s.place(r.versions[rank]))
			}
		}
		for at := s.first[txn]; at < s.first[txn+1]; at++ {
			switch m := &s.mops[at]; {
			case m.is(isWrite) || m.source < 0:
			case !s.lists:
				observe(at, s.writer(m.source))
			default:
				for rank := r.rank[m.source]; rank >= r.starts[m.key] && s.place(r.versions[rank]) >= floor; rank-- {
					observe(at, s.writer(r.versions[rank]))
				}
			}
		}
	}
	return nil
}

// A sweeper finds which of some writers lead to which stale reads, in one pass over the stretch of
// the order between them. One machine word for each node holds the answer: a bit for each of 64
// writers or, for any number of writers in one process, the latest that leads to the node.
//
// Reads are seldom stale for long, so the stretches are short whatever the number of processes. Where
// they are long, taking a process at a time costs what vector clocks would, without their memory.
type sweeper struct {
	*saturation
	// horizon is, for each transaction, the last place where a read may have missed its writes.
	horizon []int32
	reach   []uint64
	wrote   []keyWrites
	// hits counts each read's misses in this round, to keep the number of new edges linear.
	hits  []uint8
	steps int
}

// keyWrites holds the versions of one key that the writers of one sweep wrote.
type keyWrites struct {
	bits uint64
	// versions[i] was written by writer number writers[i].
	versions, writers []int32
}

const maxHits = 16

func (s *saturation) findDistantMisses(ctx context.Context, r *ranking) error {
	horizons := make([]int32, len(r.versions))
	for at := range int32(len(s.mops)) {
		if rank, ok := s.stale(r, at); ok {
			horizons[rank] = max(horizons[rank], s.place(at))
		}
	}
	w := sweeper{saturation: s, horizon: make([]int32, len(s.txns))}
	for key := range s.keys {
		horizon := int32(0)
		for rank := r.starts[key]; rank < r.starts[key+1]; rank++ {
			horizon = max(horizon, horizons[rank])
			if version := r.versions[rank]; horizon > s.place(version) {
				w.horizon[s.writer(version)] = max(w.horizon[s.writer(version)], horizon)
			}
		}
	}
	w.reach, w.wrote, w.hits = make([]uint64, s.g.Len()), make([]keyWrites, len(s.keys)), make([]uint8, len(s.mops))

	// Once there is something to show for the round, it is cut short at a cost that doubles each time.
	limit := 16 * s.g.Len() << min(s.round, 20)
	for _, b := range w.batches() {
		if err := w.sweep(ctx, b); err != nil || w.steps > limit && len(s.final)+len(s.pending) > 0 {
			return err
		}
	}
	return nil
}

// A batch is the writers of one sweep, in order, and the last place that it must reach.
type batch struct {
	writers []int32
	end     int32
	// chained is set if each writer leads to the next.
	chained bool
}

func (w *sweeper) batches() []*batch {
	var writers []int32
	sessions := map[int]*batch{}
	cost := map[*batch]int{} // of sweeping a session's writers among others, 64 at a time
	for _, node := range w.sorting.Order {
		if int(node) >= len(w.txns) || w.horizon[node] == 0 {
			continue
		}
		writers = append(writers, node)
		if op := w.op(node); w.view.paths().Has(process) && op.Outcome == history.OK {
			if sessions[op.Process] == nil {
				sessions[op.Process] = &batch{chained: true}
			}
			b := sessions[op.Process]
			b.writers, b.end = append(b.writers, node), max(b.end, w.horizon[node])
			cost[b] += int(w.horizon[node] - w.sorting.Place[node])
		}
	}
	var batches []*batch
	mixed := &batch{}
	for _, txn := range writers {
		op := w.op(txn)
		if b := sessions[op.Process]; b != nil && op.Outcome == history.OK &&
			int(b.end-w.sorting.Place[b.writers[0]]) < cost[b]/64 {
			if txn == b.writers[0] {
				batches = append(batches, b)
			}
			continue
		}
		if len(mixed.writers) == 64 || w.sorting.Place[txn] >= mixed.end {
			mixed = &batch{}
			batches = append(batches, mixed)
		}
		mixed.writers, mixed.end = append(mixed.writers, txn), max(mixed.end, w.horizon[txn])
	}
	return batches
}

func (w *sweeper) sweep(ctx context.Context, b *batch) error {
	paths, place := w.view.paths(), w.sorting.Place
	begin, passed := place[b.writers[0]], 0
	for _, node := range w.sorting.Order[begin : b.end+1] {
		if w.steps++; w.steps%pollEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		var reach uint64
		for _, a := range w.g.Into(node) {
			switch {
			case !paths.Has(a.Kind()) || place[a.Node()] < begin:
			case b.chained:
				reach = max(reach, w.reach[a.Node()])
			default:
				reach |= w.reach[a.Node()]
			}
		}
		if reach != 0 && int(node) < len(w.txns) {
			for at := w.first[node]; at < w.first[node+1]; at++ {
				w.test(at, reach, b.chained)
			}
		}
		if passed < len(b.writers) && node == b.writers[passed] {
			if w.enter(node, passed); b.chained {
				reach = uint64(passed + 1)
			} else {
				reach |= 1 << passed
			}
			passed++
		}
		w.reach[node] = reach
	}
	for _, txn := range b.writers {
		for _, m := range w.mopsOf(txn) {
			k := &w.wrote[m.key]
			*k = keyWrites{0, k.versions[:0], k.writers[:0]}
		}
	}
	return nil
}

// enter lists the writes of a batch's nth writer.
func (w *sweeper) enter(txn int32, n int) {
	for at := w.first[txn]; at < w.first[txn+1]; at++ {
		if m := &w.mops[at]; m.is(isFinal) && !w.keys[m.key].tangled {
			k := &w.wrote[m.key]
			*k = keyWrites{k.bits | 1<<(n%64), append(k.versions, at), append(k.writers, int32(n))}
		}
	}
}

// test notes the writes that a read missed, among those of the writers that reach it.
func (w *sweeper) test(at int32, reach uint64, chained bool) {
	m := &w.mops[at]
	k := &w.wrote[m.key]
	if m.is(isWrite) || m.source == none || !chained && reach&k.bits == 0 {
		return
	}
	n := len(k.writers)
	if chained {
		n = sort.Search(n, func(i int) bool { return uint64(k.writers[i]) >= reach })
	}
	for i := n - 1; i >= 0 && w.hits[at] < maxHits && w.place(k.versions[i]) > w.place(m.source); i-- {
		if !chained && reach>>k.writers[i]&1 == 0 {
			continue
		}
		known := len(w.final)
		w.note(miss{at, k.versions[i], none})
		if w.hits[at]++; len(w.final) > known {
			w.hits[at] = maxHits
		}
		if chained {
			break // the process's earlier writers precede this one
		}
	}
}
