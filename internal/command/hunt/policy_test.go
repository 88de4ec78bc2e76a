package hunt

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/fault"
	"github.com/faultline/faultline/internal/format/store"
	"github.com/faultline/faultline/internal/support/flagvalue"
)

func testPolicy(seed uint64, allowed allowance, faults ...faultline.Fault) *policy {
	test := &faultline.Test{System: new(faultline.System), Nodes: 3, FaultInterval: time.Second, Faults: faults}
	return newPolicy(test, rand.New(rand.NewPCG(seed, 0)), newCatalog(new(sync.Mutex), new(store.Hunt), flagvalue.Shard{}), allowed)
}

// A player shows signals to a policy, 10 ms apart.
type player struct {
	*policy
	now time.Duration
}

func (p *player) play(rounds int, signals ...faultline.Signal) (steps []faultline.Step) {
	for range rounds {
		for _, s := range signals {
			p.now += 10 * time.Millisecond
			s.Time = p.now
			steps = append(steps, p.next(s)...)
		}
	}
	return steps
}

func ok(function, node string) faultline.Signal {
	return faultline.Signal{Kind: faultline.SignalOK, Op: function, Node: node}
}

var (
	kill    = fault.Kill(fault.KillOptions{})
	serving = []faultline.Signal{ok("read", "n1"), ok("write", "n2"), ok("write", "n3")}
	struck  = []faultline.Signal{{Kind: faultline.SignalBegan, Text: "kill"}, {Kind: faultline.SignalEnded, Text: "kill"}}
)

func TestTheNextStepWaitsForEveryNodeAndForWrites(t *testing.T) {
	for name, partly := range map[string][]faultline.Signal{
		"a node is missing": {ok("read", "n1"), ok("write", "n2")},
		"only reads":        {ok("read", "n1"), ok("read", "n2"), ok("read", "n3")},
	} {
		p := player{policy: testPolicy(1, allowance{}, kill)}
		if len(p.play(20, serving...)) == 0 {
			t.Fatal("a cluster that serves got no step")
		}
		p.play(1, struck...)
		if steps := p.play(100, partly...); len(steps) > 0 {
			t.Errorf("%s, and it gave %+v", name, steps)
		}
		if len(p.play(20, serving...)) == 0 {
			t.Errorf("%s: no step came once the cluster had recovered", name)
		}
	}
}

func TestAClusterThatWasSlowToStartWorksForAWhileBeforeItsFirstStep(t *testing.T) {
	p := player{policy: testPolicy(1, allowance{}, kill)}
	p.drawn = p.drawn.Add(-time.Minute)
	p.play(1, faultline.Signal{Kind: faultline.SignalStart})
	if early, late := p.play(11, serving...), p.play(20, serving...); len(early) > 0 || len(late) == 0 {
		t.Errorf("it gave %d steps at once, and %d later", len(early), len(late))
	}
}

func TestASlowNodeHoldsNothingUpIfTheSystemSurvivesOverlap(t *testing.T) {
	p := player{policy: testPolicy(1, allowance{overlap: true}, kill)}
	p.play(20, serving...)
	p.play(1, struck...)
	partly := []faultline.Signal{ok("read", "n1"), ok("write", "n2")}
	if early, late := p.play(20, partly...), p.play(50, partly...); len(early) > 0 || len(late) == 0 {
		t.Errorf("it gave %d steps at once, and %d later", len(early), len(late))
	}
}

func TestOnlyOneNodeIsRestartedUnlessTheSystemSurvivesMore(t *testing.T) {
	for seed := range uint64(20) {
		for _, overlap := range []bool{false, true} {
			faults := []faultline.Fault{kill, fault.Stop(fault.StopOptions{})}[:1+seed%2] // two take turns
			p := player{policy: testPolicy(seed, allowance{overlap: overlap}, faults...)}
			var targets []string
			for range 30 {
				for _, step := range append(p.play(20, serving...), p.play(1, struck...)...) {
					targets = append(targets, step.Nodes...)
				}
			}
			if targets = slices.Compact(slices.Sorted(slices.Values(targets))); len(targets) > 1 != overlap {
				t.Errorf("seed %d, overlap %v: it struck %v", seed, overlap, targets)
			}
		}
	}
}

func TestFaultsTakeTurnsUnlessTheSystemSurvivesMore(t *testing.T) {
	p := player{policy: testPolicy(1, allowance{}, kill, fault.Pause())}
	if steps := p.play(500, serving...); len(steps) != 1 || steps[0].When.Kind != "" {
		t.Errorf("before the first step had ended, it gave %+v", steps)
	}
}

func TestASignalThatCameOnceIsAimedAtBesideOneThatCameThousandsOfTimes(t *testing.T) {
	file := func(path string) faultline.Signal {
		return faultline.Signal{Kind: faultline.SignalFile, Node: "n1", Op: "write", Text: path}
	}
	p := player{policy: testPolicy(1, allowance{overlap: true, files: true}, kill)}
	p.play(1, append(serving, file("db/snapshot-17"))...)
	counts := map[string]int{}
	for _, step := range p.play(3000, ok("write", "n1"), file("db/wal/0001.log")) {
		if err := step.When.Validate(); err != nil {
			t.Fatal(err)
		}
		counts[step.When.Text]++
	}
	if rare, common := counts["db/snapshot-*"], counts["db/wal/*.log"]; rare < common/10 {
		t.Errorf("%v", counts)
	}
}

func TestClassesDropWhatVaries(t *testing.T) {
	for text, want := range map[string]string{
		"2026-01-02T03:04:05.678Z n2 compacted to 41 in 12.5µs": "* compacted to * in *",
		"peer 8e9e05c52164694d (10.0.0.2:2380) is back":         "peer *) is back",
		"\tat org.example.Server.run(Server.java:12)":           "",
	} {
		class, ok := classOf(faultline.Signal{Kind: faultline.SignalLog, Text: text})
		if ok != (want != "") || class.Text != want {
			t.Errorf("%q has the class %q", text, class.Text)
		}
	}
	class, _ := classOf(faultline.Signal{Kind: faultline.SignalFile, Op: "fsync", Text: "data/S-R3F-Yw0Z6/streams/s1/msgs/12.blk"})
	if class.Text != "*/msgs/*.blk" {
		t.Errorf("%+v", class)
	}
}

func TestShardsBeginWithDifferentClasses(t *testing.T) {
	aimedBy := map[faultline.Trigger]int{}
	for index := 1; index <= 2; index++ {
		c := newCatalog(new(sync.Mutex), new(store.Hunt), flagvalue.Shard{Index: index, Of: 2})
		var all []*store.SignalClass
		for _, letter := range "abcdefghijklmnopqrstuvwxyz" {
			all = append(all, c.see(faultline.Trigger{Kind: faultline.SignalLog, Text: "stage " + string(letter)}))
		}
		rng := rand.New(rand.NewPCG(1, 0))
		for range 8 {
			class := triggerOf(c.aim(rng, "kill", all, func(class *store.SignalClass) float64 { return float64(class.Aimed["kill"]) }))
			if by := aimedBy[class]; by != 0 && by != index {
				t.Errorf("both shards aimed at %v", class)
			}
			aimedBy[class] = index
		}
	}
}
