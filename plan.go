package faultline

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/faultline/faultline/cluster"
)

// defaultInterval gives five faults in a short run, each long enough for an election.
func defaultInterval(limit time.Duration, faults int) time.Duration {
	d := min(max(limit/10, 1500*time.Millisecond), 10*time.Second, limit/time.Duration(2*max(faults, 1)))
	if d > 200*time.Millisecond {
		return d.Truncate(10 * time.Millisecond) // for those who read the plan
	}
	return d
}

// maxRounds is more than a day of faults at the default interval.
const maxRounds = 5_000

// plan returns the steps in order of time: those that were given, or those that the seed expands to.
func (t *Test) plan() ([]Step, error) {
	rng := newRand(t.Seed, planStream)
	var repeated, single []deck
	for _, fault := range t.Faults {
		d := deck{test: t, fault: fault, rng: rng}
		if err := d.refill(); err != nil {
			return nil, err
		} else if fault.Once {
			single = append(single, d)
		} else {
			repeated = append(repeated, d)
		}
	}
	if t.Plan != nil {
		plan := inOrder(t.Plan)
		return plan, t.checkPlan(plan)
	}
	rounds, err := t.planRounds(repeated, rng)
	if err != nil {
		return nil, err
	}
	var plan []Step
	slices.SortStableFunc(single, byRepair)
	for i, d := range single {
		step, _ := d.draw() // it is full
		early := min(t.FaultInterval, t.TimeLimit/4/time.Duration(len(single))) * time.Duration(len(single)-1-i)
		step.At, step.For = t.TimeLimit/4-early, t.TimeLimit/2
		plan = append(plan, step)
		// A failover and its recovery need a cluster that is otherwise whole.
		for j := range rounds {
			for _, moment := range []time.Duration{step.At, step.end()} {
				if other := &rounds[j]; other.At < moment && moment < other.end() {
					other.For = moment - other.At
				}
			}
		}
	}
	return inOrder(append(plan, rounds...)), nil
}

func inOrder(steps []Step) []Step {
	steps = append([]Step{}, steps...)
	slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	return steps
}

// checkPlan checks steps that were given, and are in order.
func (t *Test) checkPlan(plan []Step) error {
	nodes, busyUntil := append(cluster.Names(t.Nodes), Leader), map[string]time.Duration{}
	for _, step := range plan {
		var problem string
		switch stranger := slices.IndexFunc(step.Nodes, func(name string) bool { return !slices.Contains(nodes, name) }); {
		case !slices.Contains(t.faultNames(), step.Fault):
			problem = "is not among the test's faults"
		case step.At < 0 || step.For <= 0 || step.end() < 0:
			problem = "must begin at 0 or later, and last for a time above 0"
		case step.At >= t.TimeLimit:
			problem = fmt.Sprint("does not begin within the time limit of ", t.TimeLimit)
		case step.At < busyUntil[step.Fault]:
			problem = "begins before the same fault's last step has ended"
		case len(step.Nodes) == 0:
			problem = "names no node"
		case stranger >= 0:
			problem = fmt.Sprintf("names %q, but the nodes are %v", step.Nodes[stranger], nodes)
		case len(slices.Compact(slices.Sorted(slices.Values(step.Nodes)))) < len(step.Nodes):
			problem = "names a node twice"
		case t.System.Leader == nil && slices.Contains(step.Nodes, Leader):
			problem = "names the leader, which this system cannot find"
		default:
			busyUntil[step.Fault] = step.end()
			continue
		}
		return fmt.Errorf("in the plan, %s at %v %s", step.Fault, step.At, problem)
	}
	return nil
}

// planRounds fills the run with rounds: an interval of calm, and an interval of one fault. The faults
// take turns, so each gets to start on a whole cluster. In half of the rounds a second joins halfway.
func (t *Test) planRounds(decks []deck, rng *rand.Rand) (plan []Step, _ error) {
	if len(decks) == 0 {
		return nil, nil
	}
	if t.TimeLimit/t.FaultInterval/2 > maxRounds {
		return nil, fmt.Errorf("a plan has at most %d rounds; lengthen the interval between faults", maxRounds)
	}
	var turns []int
	for at := t.FaultInterval; at < t.TimeLimit; at += 2 * t.FaultInterval {
		if len(turns) == 0 {
			turns = rng.Perm(len(decks))
		}
		round := []int{turns[0]}
		if turns = turns[1:]; len(decks) > 1 && rng.IntN(2) == 0 {
			round = append(round, (round[0]+1+rng.IntN(len(decks)-1))%len(decks))
		}
		// Both end together, and the first to begin is then the last to be repaired.
		slices.SortStableFunc(round, func(a, b int) int { return byRepair(decks[b], decks[a]) })
		length := min(t.FaultInterval, t.TimeLimit-at)
		for i, d := range round {
			step, err := decks[d].draw()
			if err != nil {
				return nil, err
			}
			late := time.Duration(i) * length / 2
			step.At, step.For = at+late, length-late
			plan = append(plan, step)
		}
	}
	return plan, nil
}

// A deck deals a fault's shapes, each once before any comes again.
type deck struct {
	test  *Test
	fault Fault
	rng   *rand.Rand
	steps []Step
}

// byRepair puts a fault that must be repaired last after the others.
func byRepair(a, b deck) int {
	rank := map[bool]int{true: 1}
	return rank[a.fault.RepairLast] - rank[b.fault.RepairLast]
}

func (d *deck) refill() error {
	steps, err := d.fault.Plan(d.rng, cluster.Names(d.test.Nodes))
	if err != nil {
		return fmt.Errorf("%s: %w", d.fault.Name, err)
	}
	d.steps = slices.DeleteFunc(slices.Clone(steps), func(s Step) bool {
		return d.test.System.Leader == nil && slices.Contains(s.Nodes, Leader)
	})
	if len(d.steps) == 0 {
		return fmt.Errorf("%s: it has no shape that suits %s, which cannot name its leader",
			d.fault.Name, cmp.Or(d.test.System.Name, "the system"))
	}
	d.rng.Shuffle(len(d.steps), func(i, j int) { d.steps[i], d.steps[j] = d.steps[j], d.steps[i] })
	if i := slices.IndexFunc(d.steps, func(s Step) bool { return s.First }); i > 0 {
		d.steps[0], d.steps[i] = d.steps[i], d.steps[0]
	}
	return nil
}

func (d *deck) draw() (Step, error) {
	if len(d.steps) == 0 {
		if err := d.refill(); err != nil {
			return Step{}, err
		}
	}
	step := d.steps[0]
	d.steps, step.Fault = d.steps[1:], d.fault.Name
	return step, nil
}

// Each use of randomness has a stream of its own, so that one cannot shift another's choices.
const (
	standInStream = iota - 1
	planStream
	paceStream
	firstClientStream
)

func newRand(seed uint64, stream int) *rand.Rand {
	// Small, close seeds give PCG related first outputs, so they are mixed first.
	mixer := rand.NewPCG(seed, uint64(stream))
	return rand.New(rand.NewPCG(mixer.Uint64(), mixer.Uint64()))
}
