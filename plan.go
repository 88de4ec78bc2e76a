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
	return min(max(limit/10, 1500*time.Millisecond), 10*time.Second, limit/time.Duration(2*max(faults, 1)))
}

const maxRounds = 100_000

// plan expands the seed into steps, in order of time.
//
// A round is an interval of calm and an interval of one fault. The faults take turns, so each gets
// to start on a whole cluster. In half of the rounds a second fault joins halfway through.
func (t *Test) plan() ([]Step, error) {
	plan := []Step{}
	if len(t.Faults) == 0 {
		return plan, nil
	}
	if t.TimeLimit/t.FaultInterval/2 > maxRounds {
		return nil, fmt.Errorf("a plan has at most %d rounds; lengthen the interval between faults", maxRounds)
	}
	rng := newRand(t.Seed, planStream)
	decks := make([]deck, len(t.Faults))
	for i, fault := range t.Faults {
		decks[i] = deck{test: t, fault: fault, rng: rng}
		if err := decks[i].refill(); err != nil {
			return nil, err
		}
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
	planStream = iota
	paceStream
	firstClientStream
)

func newRand(seed uint64, stream int) *rand.Rand {
	// Small, close seeds give PCG related first outputs, so they are mixed first.
	mixer := rand.NewPCG(seed, uint64(stream))
	return rand.New(rand.NewPCG(mixer.Uint64(), mixer.Uint64()))
}
