package graph

import (
	"cmp"
	"slices"
)

// A DAG is an acyclic graph that keeps a topological order while edges come and go. It uses Pearce
// and Kelly's algorithm, which moves only the nodes that lie between a new edge's ends and are
// connected to one of them.
type DAG struct {
	// Place gives each node's place in the order.
	Place []int32
	// Moved lists the nodes that the last call of Add may have given a new place.
	Moved []int32
	// Steps counts the nodes and edges that it has looked at.
	Steps int

	kinds     Kinds
	into, out side
	added     []addition
	live      []bool // by group

	reached []bool
	trail   []Hop // how the search reached each node in its queue
	parent  []int32
	places  []int32
}

// A Group is a set of added edges that are removed together. The graph's own edges are in group 0.
type Group int32

// A Hop is an edge of a cycle, and its group.
type Hop struct {
	Edge
	Group Group
}

// A side is a DAG's edges as seen from one of their ends.
type side struct {
	fixed *Graph
	first []int32 // for each node, its newest entry in DAG.added, or 0
}

// An addition is an added edge, in a list that belongs to one of its ends.
type addition struct {
	arc   Arc
	group Group
	next  int32
}

// DAG returns g's edges of the given kinds as a DAG. s must be their sorting, with no cycle.
func (g *Graph) DAG(kinds Kinds, s *Sorting) *DAG {
	return &DAG{
		Place: s.Place, kinds: kinds,
		into:  side{g, make([]int32, g.Len())},
		out:   side{g.reversed(kinds), make([]int32, g.Len())},
		added: make([]addition, 1), live: []bool{true}, reached: make([]bool, g.Len()),
	}
}

// NewGroup returns a new, empty group.
func (d *DAG) NewGroup() Group {
	d.live = append(d.live, true)
	return Group(len(d.live) - 1)
}

// Remove removes a group's edges. The order stays as it is.
func (d *DAG) Remove(group Group) { d.live[group] = false }

// Add adds an edge. If that would close a cycle, it returns a shortest one and changes nothing.
func (d *DAG) Add(e Edge, group Group) (cycle []Hop) {
	d.Steps++
	d.Moved = d.Moved[:0]
	if low, high := d.Place[e.To], d.Place[e.From]; low < high {
		d.trail, d.parent = d.trail[:0], d.parent[:0]
		closed := d.spread(&d.out, e.To, low, high)
		later := len(d.Moved)
		if !closed {
			d.spread(&d.into, e.From, low, high)
		}
		for _, node := range d.Moved {
			d.reached[node] = false
		}
		if closed {
			d.Moved = d.Moved[:0]
			return d.cycle(Hop{e, group})
		}
		d.swap(d.Moved[later:], d.Moved[:later])
	}
	d.attach(&d.out, e.From, arc(e.To, e.Kind), group)
	d.attach(&d.into, e.To, arc(e.From, e.Kind), group)
	return nil
}

func (d *DAG) attach(s *side, node int32, a Arc, group Group) {
	d.added = append(d.added, addition{a, group, s.first[node]})
	s.first[node] = int32(len(d.added) - 1)
}

// spread appends to Moved the nodes that start reaches by way of places from low to high. It stops,
// and returns true, on reaching the other end of that range.
func (d *DAG) spread(s *side, start, low, high int32) bool {
	i := len(d.Moved)
	d.reach(Hop{Edge: Edge{To: start}}, -1)
	visit := func(a Arc, group Group) bool {
		d.Steps++
		node := a.Node()
		place := d.Place[node]
		if place < low || place > high || d.reached[node] {
			return false
		}
		d.reach(Hop{Edge{d.Moved[i], node, a.Kind()}, group}, int32(i))
		return place == low || place == high
	}
	for ; i < len(d.Moved); i++ {
		node := d.Moved[i]
		for _, a := range s.fixed.Into(node) {
			if d.kinds.Has(a.Kind()) && visit(a, 0) {
				return true
			}
		}
		for link := &s.first[node]; *link != 0; {
			a := &d.added[*link]
			if !d.live[a.group] {
				*link = a.next
				continue
			}
			if visit(a.arc, a.group) {
				return true
			}
			link = &a.next
		}
	}
	return false
}

func (d *DAG) reach(by Hop, parent int32) {
	d.reached[by.To] = true
	d.Moved, d.trail, d.parent = append(d.Moved, by.To), append(d.trail, by), append(d.parent, parent)
}

// cycle returns the closing edge, and then the path by which spread came to its tail.
func (d *DAG) cycle(closing Hop) []Hop {
	var cycle []Hop
	for i := int32(len(d.trail) - 1); i > 0; i = d.parent[i] {
		cycle = append(cycle, d.trail[i])
	}
	cycle = append(cycle, closing)
	slices.Reverse(cycle)
	return cycle
}

// swap deals the places of two sets of nodes out again, so that all of earlier precede all of later.
func (d *DAG) swap(earlier, later []int32) {
	d.Steps += 4 * len(d.Moved)
	byPlace := func(a, b int32) int { return cmp.Compare(d.Place[a], d.Place[b]) }
	slices.SortFunc(earlier, byPlace)
	slices.SortFunc(later, byPlace)
	d.places = d.places[:0]
	for _, node := range d.Moved {
		d.places = append(d.places, d.Place[node])
	}
	slices.Sort(d.places)
	for i, node := range earlier {
		d.Place[node] = d.places[i]
	}
	for i, node := range later {
		d.Place[node] = d.places[len(earlier)+i]
	}
}
