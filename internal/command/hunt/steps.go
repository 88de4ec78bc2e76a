package hunt

import (
	"slices"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/internal/format/store"
)

// shapesOf returns the steps that a fault offers, as far as this trial can find their nodes.
func (p *policy) shapesOf(f faultline.Fault) (shapes []faultline.Step) {
	offered, _ := f.Plan(p.rng, p.nodes) // the run has refused a fault that has none
	for _, step := range offered {
		namesRole := slices.Contains(step.Nodes, faultline.Leader) || slices.Contains(step.Nodes, faultline.Followers)
		if namesRole && !p.hasLeader || slices.Contains(step.Nodes, faultline.Spares) && !p.hasSpares {
			continue
		}
		step.Fault, step.When, step.Until = f.Name, faultline.Trigger{}, faultline.Trigger{}
		shapes = append(shapes, step)
	}
	return shapes
}

// onAnyOneNode returns one of the shapes that strike a single node of the seed's choice, aimed at another.
func (p *policy) onAnyOneNode(node string, shapes []faultline.Step) (step faultline.Step, ok bool) {
	single := slices.DeleteFunc(slices.Clone(shapes), func(s faultline.Step) bool {
		return len(s.Nodes) != 1 || !slices.Contains(p.nodes, s.Nodes[0])
	})
	if len(single) == 0 || len(p.nodes) == 1 {
		return step, false
	}
	step = oneOf(p.rng, single...)
	step.Nodes = []string{node}
	return step, true
}

// drawShape keeps a restart to the victim, if there is one, unless it is of all nodes at once. Otherwise an aimed step
// mostly strikes the node that gives its signal.
func (p *policy) drawShape(f faultline.Fault, shapes []faultline.Step, aimed bool) faultline.Step {
	step := oneOf(p.rng, shapes...)
	var node string
	switch {
	case p.victim != "" && traitOf(f).restarts && !takesTurns(f):
		if len(step.Nodes) < len(p.nodes) {
			node = p.victim
		}
	case aimed && chance(p.rng, 0.7):
		node = faultline.Source
	}
	if single, ok := p.onAnyOneNode(node, shapes); ok && node != "" {
		return single
	}
	return step
}

// drawLength has a step end at once, or when the cluster has gone on without its nodes, or after a whole election.
func (p *policy) drawLength(step *faultline.Step, f faultline.Fault) {
	trait := traitOf(f)
	stopsCluster := len(step.Nodes) > len(p.nodes)/2
	step.For = p.interval
	switch {
	case trait.harmless:
		step.For = p.interval / 2 // so that a trial has each of its shapes
	case trait.restarts && (stopsCluster || chance(p.rng, 0.75)), takesTurns(f) && chance(p.rng, 0.5):
		step.For = anyTime(p.rng, 5*time.Millisecond, 50*time.Millisecond)
	case chance(p.rng, 0.7):
		step.Until = faultline.Trigger{Kind: faultline.SignalOK, Nth: int(anyScale(p.rng, 3, 300))}
	}
}

// drawTrigger takes the least tried of some classes. Mostly those have come lately, and so are likely to come
// again soon. Otherwise they are all of this trial's, or all that the hunt knows, such as the stages of a recovery.
func (p *policy) drawTrigger(f faultline.Fault, lately time.Duration) faultline.Trigger {
	// Whatever a node acknowledges while all its writes or syncs are held is not on its disk. A lone node has no other copy.
	freezeShare := 0.2
	if len(p.nodes) == 1 {
		freezeShare = 0.5
	}
	if op := oneOf(p.rng, "write", "write", "fsync"); p.calls[op] && chance(p.rng, freezeShare) {
		return faultline.Trigger{Kind: faultline.SignalFile, Op: op, Text: "*", Hold: anyTime(p.rng, longestHold/10, longestHold)}
	}
	classes := p.usual
	switch share := p.rng.Float64(); {
	case share < 0.6:
		classes = slices.DeleteFunc(slices.Clone(classes), func(class *store.SignalClass) bool { return p.lastCame[class] < lately })
	case share > 0.85:
		classes = slices.Concat(classes, p.catalog.recurring(p.canFire))
	}
	if len(classes) == 0 {
		return faultline.Trigger{Kind: faultline.SignalOK}
	}
	return p.aimAmong(classes, f)
}

func (p *policy) aimAmong(classes []*store.SignalClass, f faultline.Fault) faultline.Trigger {
	class := p.catalog.aim(p.rng, f.Name, classes, func(class *store.SignalClass) float64 {
		tries := float64(class.Struck[f.Name] + p.aimed[class])
		// Steps that waited for it in vain count only until it comes, or a class that never does would take them all.
		if _, hasCome := p.lastCame[class]; !hasCome {
			tries += 0.3 * float64(class.Aimed[f.Name])
		}
		return tries
	})
	p.aimed[class]++
	when := triggerOf(class)
	canHold := when.Kind == faultline.SignalFile || when.Kind == faultline.SignalConnect
	if canHold && chance(p.rng, 0.85) {
		when.Hold = anyTime(p.rng, shortestHold, longestHold)
	}
	return when
}

// Holds vary widely. The rest of the node and its peers run ahead of a call that is held, and how far matters.
const shortestHold, longestHold = 3 * time.Millisecond, 200 * time.Millisecond

// canFire reports whether this trial could show a class that another has.
func (p *policy) canFire(known *store.SignalClass) bool {
	class := triggerOf(known)
	switch {
	case class.Kind == faultline.SignalFile && !p.seesFiles:
		return false
	case class.Node == faultline.Followers && len(p.nodes) == 1:
		return false
	case class.Kind == faultline.SignalOK, class.Kind == faultline.SignalFail, class.Kind == faultline.SignalInfo:
		return p.successes.byFunction[class.Op] > 0
	}
	return true
}
