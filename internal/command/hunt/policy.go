package hunt

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/internal/format/store"
)

// A policy chooses the steps of one trial. It never waits by the clock for a cluster to heal: a lane's next step
// is due as soon as the clients succeed again.
type policy struct {
	rng     *rand.Rand
	catalog *catalog
	nodes   []string
	// interval is long enough for an election.
	interval                        time.Duration
	hasLeader, hasSpares, seesFiles bool
	// victim, if it is set, is the only node that may be restarted. The system does not promise to survive
	// the loss of one node while another recovers, and clients cannot tell when a node has caught up.
	victim string
	// drawn is when the trial began to start its cluster.
	drawn time.Time

	lanes     []*lane
	successes successes
	// seen has the classes of this trial. usual are those that came while the first lane left the cluster alone,
	// and lastCame says when.
	seen     map[faultline.Trigger]*store.SignalClass
	usual    []*store.SignalClass
	lastCame map[*store.SignalClass]time.Duration
	// aimed counts this trial's steps for each class. The catalog learns which of them struck only at its end.
	aimed map[*store.SignalClass]int
	// calls are the operations on files that have come in such a time.
	calls map[string]bool
}

// A lane injects the steps of its faults, one after another.
type lane struct {
	faults []faultline.Fault
	// aimed is set if its steps wait for signals.
	aimed bool
	// due is when it adds its next step. recovery is set from a repair until the clients succeed again.
	due      time.Duration
	recovery *recovery
	inForce  bool
	// pace is how long it lets the cluster work between two steps, at most: about as long as the last recovery took.
	pace time.Duration
	turn int
}

const (
	never    = time.Duration(math.MaxInt64)
	quickest = 200 * time.Millisecond
)

// An allowance says what a trial's steps can use.
type allowance struct {
	// files is set if the nodes are on the disk layer, and spares if there can be spare nodes.
	files, spares bool
	// overlap is set if the system survives a fault on one node while another is down.
	overlap bool
}

// newPolicy gives the first fault a lane in which it is aimed. The others have lanes of their own, and so make
// signals to aim at. But faults that must take turns share one lane.
func newPolicy(test *faultline.Test, rng *rand.Rand, c *catalog, allowed allowance) *policy {
	p := &policy{
		rng: rng, catalog: c, nodes: cluster.Names(test.Nodes), interval: test.FaultInterval, drawn: time.Now(),
		hasLeader: test.System.Leader != nil, hasSpares: allowed.spares, seesFiles: allowed.files,
		seen: map[faultline.Trigger]*store.SignalClass{}, lastCame: map[*store.SignalClass]time.Duration{}, aimed: map[*store.SignalClass]int{},
		calls: map[string]bool{},
	}
	faults := slices.Clone(test.Faults)
	mayOverlap := allowed.overlap || !slices.ContainsFunc(faults[1:], func(f faultline.Fault) bool { return !traitOf(f).harmless })
	if slices.ContainsFunc(faults, takesTurns) || !mayOverlap {
		p.lanes = []*lane{{faults: faults}}
	} else {
		for i, f := range faults {
			p.lanes = append(p.lanes, &lane{faults: []faultline.Fault{f}, aimed: i == 0 && !traitOf(f).harmless})
		}
	}
	if !allowed.overlap {
		p.victim = oneOf(rng, p.nodes...)
	}
	for _, l := range p.lanes {
		l.due, l.recovery = never, new(recovery)
	}
	return p
}

// next is the test's Policy.
func (p *policy) next(s faultline.Signal) (steps []faultline.Step) {
	p.observe(s)
	for _, l := range p.lanes {
		p.follow(l, s)
		if s.Time < l.due {
			continue
		}
		if step, ok := p.nextStep(l, s.Time); ok {
			steps = append(steps, step)
		}
	}
	return steps
}

func (p *policy) observe(s faultline.Signal) {
	if s.Kind == faultline.SignalOK {
		p.successes.add(s)
	}
	class, ok := classOf(s)
	if !ok {
		return
	}
	entry, seen := p.seen[class]
	if !seen && len(p.seen) < maxClasses {
		entry = p.catalog.see(class)
		p.seen[class] = entry
	}
	first := p.lanes[0]
	if entry == nil || first.inForce || first.recovery != nil {
		return
	}
	if _, isUsual := p.lastCame[entry]; !isUsual {
		p.usual = append(p.usual, entry)
	}
	p.lastCame[entry] = s.Time
	if s.Kind == faultline.SignalFile {
		p.calls[s.Op] = true
	}
}

// follow keeps a lane up to date with its steps, and with the cluster's recovery from them.
func (p *policy) follow(l *lane, s faultline.Signal) {
	isOwn := slices.ContainsFunc(l.faults, func(f faultline.Fault) bool { return f.Name == s.Text })
	switch {
	case s.Kind == faultline.SignalStart:
		// A server that is slow to start is slow with its first writes too, and until one succeeds there is nothing to lose.
		l.recovery.earliest = min(time.Since(p.drawn)/4, p.interval/3)
	case s.Kind == faultline.SignalBegan && isOwn:
		l.inForce, l.due, l.recovery = true, never, nil
	case s.Kind == faultline.SignalEnded && isOwn && traits[s.Text].harmless && !s.Failed:
		l.inForce, l.due = false, s.Time
	case s.Kind == faultline.SignalEnded && isOwn:
		l.inForce, l.recovery = false, p.successes.awaitRecovery(s.Time, p.interval, p.victim == "")
	case s.Kind == faultline.SignalOK && l.recovery != nil && l.recovery.endsWith(s):
		// A fault finds little to break unless the clients have got something done.
		l.pace = min(max(s.Time-l.recovery.since, quickest), p.interval/3)
		l.recovery, l.due = nil, s.Time+anyTime(p.rng, l.pace/10, l.pace)
	}
}

// nextStep returns a lane's next step, unless its fault has no shape for this trial.
func (p *policy) nextStep(l *lane, now time.Duration) (step faultline.Step, ok bool) {
	f := l.faults[l.turn%len(l.faults)]
	l.turn++
	l.due = now + anyTime(p.rng, l.pace/5, l.pace)
	shapes := p.shapesOf(f)
	if len(shapes) == 0 || f.Once && l.turn > len(l.faults) {
		return step, false
	}
	step = p.drawShape(f, shapes, l.aimed)
	widest := slices.MaxFunc(shapes, func(a, b faultline.Step) int { return len(a.Nodes) - len(b.Nodes) })
	if l.turn == 1 && len(widest.Nodes) == len(p.nodes) && traitOf(f).restarts && chance(p.rng, 0.5) {
		step = widest // a new cluster has yet to save much of its state, and only once in a trial is it new
	}
	p.drawLength(&step, f)
	if l.aimed {
		// If its signal is slow to come, the step stays armed, and another joins it when the lane is next due.
		step.When = p.drawTrigger(f, now-l.pace)
	} else {
		l.due = never
	}
	return step, true
}
