package isolation

import (
	"context"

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

// sort sorts a stage's graph. Where the edges leave a choice, transactions go in order of completion,
// which in most databases is close to the order in which they committed.
func (j *judge) sort(ctx context.Context, s stage) (*graph.Sorting, error) {
	if j.sorting == nil || j.sorted != s {
		progress.Report(ctx, "looking for cycles", 0, 0)
		g, _ := j.graphOf(s)
		sorting, err := g.Sort(ctx, s.kinds(), j.timeline.byCompletion)
		if err != nil {
			return nil, err
		}
		j.sorting, j.sorted = sorting, s
	}
	return j.sorting, nil
}

// acyclic reports whether a stage has no cycles. If it has, it records one for each component,
// unless a lesser stage has a plainer one there.
func (j *judge) acyclic(ctx context.Context, s stage) (bool, error) {
	for other, acyclic := range j.stages {
		if acyclic && other.includes(s) {
			return true, nil
		}
	}
	if _, done := j.stages[s]; done {
		return false, nil
	}
	sorting, err := j.sort(ctx, s)
	if err != nil {
		return false, err
	}
	if j.stages[s] = len(sorting.Cyclic) == 0; j.stages[s] {
		return true, nil
	}
	// An error here is the context's. The cycles in hand are still a proof, so they are recorded.
	if s.shape > writeCycles {
		_, err = j.acyclic(ctx, stage{s.shape - 1, s.order})
	}
	if s.order > anyOrder && err == nil {
		_, err = j.acyclic(ctx, stage{s.shape, s.order - 1})
	}
	j.recordCycles(ctx, s, sorting)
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
		p := newCycle(cycle, classify(cycle))
		j.samples = append(j.samples, sample{cycle[0].from, stage{shapeOf(p.needs), p.needs.order}})
		j.record(p)
	}
}
