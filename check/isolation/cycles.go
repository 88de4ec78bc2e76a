package isolation

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/faultline/faultline/check/isolation/internal/graph"
	"github.com/faultline/faultline/internal/progress"
)

// A shape is a family of cycles that one sorting of one graph finds. Each includes the one before.
type shape uint8

const (
	writeCycles    shape = iota // G0
	commitCycles                // and G1c
	snapshotCycles              // and G-single and G-nonadjacent
	allCycles                   // and G2-item
)

// shapeOf returns the smallest shape that has all of a rule's cycles.
func shapeOf(r rule) shape {
	switch {
	case r.phenomena&g2Item != 0:
		return allCycles
	case r.phenomena&(gSingle|gNonadjacent) != 0:
		return snapshotCycles
	case r.phenomena&g1c != 0:
		return commitCycles
	}
	return writeCycles
}

// A stage is a shape, with the order whose edges its cycles may use.
type stage struct {
	shape shape
	order order
}

func (s stage) kinds() graph.Kinds {
	return [...]graph.Kinds{writeEdges, commitEdges, allEdges, allEdges}[s.shape] | s.order.edges()
}

func (s stage) includes(other stage) bool { return s.shape >= other.shape && s.order >= other.order }

// graphOf returns the graph that a stage works on, and where the starts begin if that is split.
func (j *judge) graphOf(s stage) (g *graph.Graph, offset int32) {
	if s.shape != snapshotCycles {
		return j.graph, 0
	}
	if j.splitGraph == nil {
		j.splitGraph = split(j.graph, int32(len(j.txns)))
	}
	return j.splitGraph, int32(j.graph.Len())
}

// sort makes sure that j.sortings has each of the stages. Where the edges leave a choice, transactions
// go in order of completion, which in most databases is close to the order in which they committed.
func (j *judge) sort(ctx context.Context, stages ...stage) error {
	progress.Report(ctx, "looking for cycles", 0, 0)
	var group errgroup.Group
	sortings := make([]*graph.Sorting, len(stages))
	for i, s := range stages {
		if sortings[i] = j.sortings[s]; sortings[i] == nil {
			g, _ := j.graphOf(s)
			group.Go(func() (err error) {
				sortings[i], err = g.Sort(ctx, s.kinds(), j.timeline.byCompletion)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, s := range stages {
		j.sortings[s] = sortings[i]
	}
	return nil
}

// known reports whether a stage has been looked at, or needs no look.
func (j *judge) known(s stage) (acyclic, known bool) {
	for other, acyclic := range j.stages {
		if acyclic && other.includes(s) {
			return true, true
		}
	}
	acyclic, known = j.stages[s]
	return acyclic, known
}

// acyclic reports whether a stage has no cycles. If it has, it records one for each component,
// unless a lesser stage has a plainer one there.
func (j *judge) acyclic(ctx context.Context, s stage) (bool, error) {
	if acyclic, known := j.known(s); known {
		return acyclic, nil
	}
	if err := j.sort(ctx, s); err != nil {
		return false, err
	}
	sorting := j.sortings[s]
	if j.stages[s] = len(sorting.Cyclic) == 0; j.stages[s] {
		return true, nil
	}

	var lesser []stage
	if s.shape > writeCycles {
		lesser = append(lesser, stage{s.shape - 1, s.order})
	}
	if s.order > anyOrder {
		lesser = append(lesser, stage{s.shape, s.order - 1})
	}
	lesser = slices.DeleteFunc(lesser, func(s stage) bool { _, known := j.known(s); return known })
	err := j.sort(ctx, lesser...)
	for i := 0; i < len(lesser) && err == nil; i++ {
		_, err = j.acyclic(ctx, lesser[i])
	}
	// An error here is the context's. The cycles in hand are still a proof, so they are recorded.
	j.recordCycles(ctx, s, sorting)
	if s.shape != allCycles {
		delete(j.sortings, s) // of no more use
	}
	return false, err
}

// A sample is a transaction on a cycle that has been recorded, and the least stage with that cycle.
type sample struct {
	txn   int32
	stage stage
}

func (j *judge) recordCycles(ctx context.Context, s stage, sorting *graph.Sorting) {
	g, offset := j.graphOf(s)
	shown := map[int32]bool{}
	for _, sample := range j.samples {
		if s.includes(sample.stage) {
			shown[sorting.Place[sample.txn]], shown[sorting.Place[sample.txn+offset]] = true, true
		}
	}
	var finder *graph.Finder
	contract := func(edges []graph.Edge) []link {
		nodes := make([]link, len(edges))
		for i, e := range edges {
			nodes[i] = edgeLink(e)
		}
		return j.contract(nodes, offset)
	}
	recorded := 0
	for _, component := range sorting.Cyclic {
		if shown[sorting.Place[component[0]]] {
			continue
		}
		if recorded == 0 {
			finder = g.Finder()
		} else if ctx.Err() != nil {
			return
		}
		// The examples are the shortest cycles, so only the first components get a closer look.
		starts := 1
		if recorded++; recorded <= 16 {
			starts = 32
		}
		edges := finder.Cycle(sorting, component, s.kinds(), starts, func(c []graph.Edge) int { return len(contract(c)) })
		cycle := contract(edges)
		if classify(cycle) == gNonadjacent && s.shape == snapshotCycles {
			if single := singleOn(finder, sorting, edges, s.kinds()); single != nil {
				cycle = contract(single)
			}
		}
		p := newCycle(cycle, classify(cycle))
		j.samples = append(j.samples, sample{cycle[0].from, stage{shapeOf(p.needs), p.needs.order}})
		j.record(p)
	}
}

// singleOn returns a G-single through one of the first few rw edges of a split graph's cycle, or nil.
// It may be the longer cycle, but it rules out more and is easier to follow.
func singleOn(finder *graph.Finder, sorting *graph.Sorting, cycle []graph.Edge, kinds graph.Kinds) []graph.Edge {
	place, tries := sorting.Place[cycle[0].From], 0
	cycle = rotated(cycle, slices.IndexFunc(cycle, func(e graph.Edge) bool { return e.Kind != rw }))
	for begin := 0; begin < len(cycle) && tries < 4; begin++ {
		end := begin
		for end < len(cycle) && cycle[end].Kind == rw { // more than one, if it passes a junction
			end++
		}
		if end == begin {
			continue
		}
		back := finder.Path(cycle[end-1].To, cycle[begin].From, func(e graph.Edge) bool {
			return e.Kind != rw && kinds.Has(e.Kind) && sorting.Place[e.From] == place
		})
		if back != nil {
			return append(back, cycle[begin:end]...)
		}
		begin, tries = end, tries+1
	}
	return nil
}
