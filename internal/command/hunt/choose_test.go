package hunt

import (
	"math/rand/v2"
	"testing"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/internal/command/trial"
	"github.com/faultline/faultline/internal/system/memstore"
	workloads "github.com/faultline/faultline/workload"
)

func TestAWorkloadWithMuchToVaryHasAnEarlyTrialWithNoFault(t *testing.T) {
	calmOfFirst := func(trials, own int) (calm int) {
		for seed := range uint64(20) {
			h, rng := testHunt(t), rand.New(rand.NewPCG(seed, 0))
			for range trials {
				d := &draft{rng: rng, workload: workload{name: "w", own: own}, faults: []string{"kill"}}
				if h.drawCalm(d) {
					d.faults = nil
					calm++
				}
				h.noteDrawn(d)
			}
		}
		return calm
	}
	if rich, plain, later := calmOfFirst(2, 12), calmOfFirst(2, 0), calmOfFirst(120, 12); rich < 18 || plain > 4 || later > 20*15 {
		t.Errorf("in 20 hunts, %d and %d of the first two trials had no fault, and %d of 120", rich, plain, later)
	}
}

func TestAWorkloadWhoseTrialsAreCutShortHasMoreOfThem(t *testing.T) {
	h, rng := testHunt(t), rand.New(rand.NewPCG(1, 0))
	h.space.workloads = []workload{{name: "buggy"}, {name: "sound"}}
	results := map[string]faultline.Result{"buggy": violation("lost"), "sound": result(check.Valid, "")}
	for range 100 {
		name := h.drawWorkload(rng).name
		h.end(t, name, results[name], nil)
	}
	// Their weights are equal, so without the discount each would have half.
	if sound := h.record.Workloads["sound"].Trials; sound < 15 || sound > 35 {
		t.Errorf("the workload with no bug had %d trials of 100", sound)
	}
}

func TestAVerboseHuntAsksItsTrialsForNoOrder(t *testing.T) {
	h := testHunt(t)
	h.space.system = &trial.System{Name: "memory", NewSuite: func(opts trial.Options) (trial.Suite, error) {
		return trial.Suite{Workloads: workloads.All(new(memstore.Store).Open, opts.Workloads)}, nil
	}}
	settings, err := h.space.system.Parse([]string{"-v", "-w", "register", "--time-limit", "500ms", "--rate", "500", "--store", t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	hasOrder := func(build func(trial.Settings) (*trial.Trial, error)) bool {
		built, err := build(settings)
		if err != nil {
			t.Fatal(err)
		}
		r, err := faultline.Run(t.Context(), built.Test)
		if err != nil || r.Verdict != check.Valid {
			t.Fatalf("%+v, %v", r, err)
		}
		return len(r.Orders) > 0
	}
	if inRun, inHunt := hasOrder(h.space.system.Build), hasOrder(h.build); !inRun || inHunt {
		t.Errorf("a run has an order: %v; a hunt's trial has one: %v", inRun, inHunt)
	}
}
