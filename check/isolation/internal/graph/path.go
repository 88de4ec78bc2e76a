package graph

import "math"

// A Finder finds shortest paths in one graph.
type Finder struct {
	// Steps counts the edges that it has looked at.
	Steps int

	g *Graph
	// onward is, for each node that the search has reached, the next edge toward the path's end.
	onward  []Arc
	reached []bool
	queue   []int32
}

// Finder returns a [Finder] for g.
func (g *Graph) Finder() *Finder {
	return &Finder{g: g, onward: make([]Arc, g.Len()), reached: make([]bool, g.Len())}
}

// Path returns a shortest path that has at least one edge, all of them allowed, or nil.
func (f *Finder) Path(from, to int32, allow func(Edge) bool) []Edge {
	f.queue = append(f.queue[:0], to)
	f.reached[to] = true
	defer func() {
		for _, node := range f.queue {
			f.reached[node] = false
		}
	}()
	for i := 0; i < len(f.queue); i++ {
		node := f.queue[i]
		for _, a := range f.g.Into(node) {
			f.Steps++
			e := Edge{a.Node(), node, a.Kind()}
			if e.From != from && f.reached[e.From] || !allow(e) {
				continue
			}
			if e.From == from {
				return f.follow(e, to)
			}
			f.reached[e.From], f.onward[e.From] = true, arc(node, e.Kind)
			f.queue = append(f.queue, e.From)
		}
	}
	return nil
}

func (f *Finder) follow(e Edge, end int32) []Edge {
	path := []Edge{e}
	for e.To != end {
		e = Edge{e.To, f.onward[e.To].Node(), f.onward[e.To].Kind()}
		path = append(path, e)
	}
	return path
}

// Cycle returns a short cycle within one of s's cyclic components, where s was sorted by the given
// kinds. It tries a few starts, spread over the component, and keeps the cycle of least cost.
func (f *Finder) Cycle(s *Sorting, component []int32, kinds Kinds, starts int, cost func([]Edge) int) []Edge {
	place := s.Place[component[0]]
	allow := func(e Edge) bool { return kinds.Has(e.Kind) && s.Place[e.From] == place }
	var best []Edge
	starts = min(starts, len(component))
	// In a huge component one search can be long, and a few must do.
	limit := f.Steps + 1<<20
	for i, least := 0, math.MaxInt; i < starts && f.Steps < limit; i++ {
		node := component[i*len(component)/starts]
		cycle := f.Path(node, node, allow)
		if starts == 1 {
			return cycle
		}
		if n := cost(cycle); n < least {
			best, least = cycle, n
		}
	}
	return best
}
