package confirm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/check/isolation/internal/confirm"
	"github.com/faultline/faultline/history"
)

// serial returns a history in which one process runs transactions, so the nth is #2n.
func serial(t *testing.T, txns ...string) *history.History {
	t.Helper()
	var text strings.Builder
	for _, mops := range txns {
		fmt.Fprintf(&text, "{:type :invoke :process 0 :value [%s]} {:type :ok :process 0 :value [%[1]s]}\n", mops)
	}
	h, err := history.Read(t.Context(), strings.NewReader(text.String()), history.ReadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return h
}

var one, two, three = history.Int(1), history.Int(2), history.Int(3)

// A claim is everything that the confirmer is given.
type claim struct {
	h     *history.History
	lists bool
	a     check.Anomaly
	steps []confirm.Step
}

// rejectsEach checks that a sound claim is confirmed, and that no doctored copy of it is.
func rejectsEach(t *testing.T, sound func() *claim, doctors map[string]func(*claim)) {
	t.Helper()
	try := func(doctor func(*claim)) error {
		c := sound()
		c.a.Ops = c.h.Ops
		doctor(c)
		return confirm.Anomaly(c.h, c.lists, c.a, c.steps)
	}
	if err := try(func(*claim) {}); err != nil {
		t.Fatalf("the sound claim: %v", err)
	}
	for name, doctor := range doctors {
		if try(doctor) == nil {
			t.Errorf("confirmed, although %s", name)
		}
	}
}

func TestADoctoredEdgeIsRejected(t *testing.T) {
	rejectsEach(t, func() *claim {
		return &claim{
			h:     serial(t, "[:append 1 1] [:append 2 1]", "[:append 1 2]", "[:r 1 [1 2]]", "[:r 3 []]", "[:r 2 []]"),
			lists: true,
			a:     check.Anomaly{Type: "G-single-realtime"},
			steps: []confirm.Step{{Cycle: []check.Edge{
				{From: 0, To: 2, Kind: "ww", Key: one, FromValue: one, ToValue: two},
				{From: 2, To: 4, Kind: "wr", Key: one, FromValue: two, ToValue: history.Ints(1, 2)},
				{From: 4, To: 6, Kind: "process"},
				{From: 6, To: 8, Kind: "realtime"},
				{From: 8, To: 0, Kind: "rw", Key: two, FromValue: history.Ints(), ToValue: one},
			}}},
		}
	}, map[string]func(*claim){
		"a ww is on another key":        func(c *claim) { c.steps[0].Cycle[0].Key = two },
		"a wr has a value not written":  func(c *claim) { c.steps[0].Cycle[1].FromValue = three },
		"a wr has a value not read":     func(c *claim) { c.steps[0].Cycle[1].ToValue = history.Ints(2) },
		"an rw is called realtime":      func(c *claim) { c.steps[0].Cycle[4].Kind = "realtime" },
		"it is called a G1c":            func(c *claim) { c.a.Type = "G1c-realtime" },
		"it is called a fractured read": func(c *claim) { c.a.Type = "fractured-read-realtime" },
		"it is called a causal miss":    func(c *claim) { c.a.Type = "causality-violation-realtime" },
		"its name hides real time":      func(c *claim) { c.a.Type = "G-single-process" },
		"a kind is unknown":             func(c *claim) { c.steps[0].Cycle[2].Kind = "luck" },
		"the cycle is not closed":       func(c *claim) { c.steps[0].Cycle = c.steps[0].Cycle[1:] },
		"the processes differ":          func(c *claim) { c.h.Ops[3].Process = 1 },
		"two transactions overlap":      func(c *claim) { c.h.Ops[3].Complete.Index = 99 },
		"there is no real time":         func(c *claim) { c.h.NoRealTime = true },
		"a writer failed":               func(c *claim) { c.h.Ops[0].Outcome = history.Fail },
		"a reader's fate is unknown":    func(c *claim) { c.h.Ops[4].Outcome = history.Info },
		"the witness lacks an op":       func(c *claim) { c.a.Ops = c.a.Ops[1:] },
		"the witness changes an op":     func(c *claim) { c.a.Ops = slices.Clone(c.a.Ops); c.a.Ops[0].Process = 7 },
		"another edge is shown":         func(c *claim) { c.a.Edges = []check.Edge{{From: 2, To: 0, Kind: "realtime"}} },
		"the list has the other order": func(c *claim) {
			c.h.Ops[2].Output = serial(t, "[:r 1 [2 1]]").Ops[0].Output
			c.steps[0].Cycle[1].ToValue = history.Ints(2, 1)
		},
		"the read has the element": func(c *claim) {
			c.h.Ops[4].Output = serial(t, "[:r 2 [1]]").Ops[0].Output
			c.steps[0].Cycle[4].FromValue = history.Ints(1)
		},
	})
}

func TestAWriteSkewPassesForNothingElse(t *testing.T) {
	doctors := map[string]func(*claim){}
	for _, name := range []string{"G0", "G1c", "fractured-read", "causality-violation", "G-single", "G-nonadjacent", "lost-update"} {
		doctors["it is called "+name] = func(c *claim) { c.a.Type = name }
	}
	rejectsEach(t, func() *claim {
		return &claim{
			h: serial(t, "[:r 1 nil] [:w 2 1]", "[:r 2 nil] [:w 1 1]"), a: check.Anomaly{Type: "G2-item"},
			steps: []confirm.Step{{Cycle: []check.Edge{
				{From: 0, To: 2, Kind: "rw", Key: one, ToValue: one},
				{From: 2, To: 0, Kind: "rw", Key: two, ToValue: one},
			}}},
		}
	}, doctors)
}

func TestCasesMustCoverEveryOrder(t *testing.T) {
	up, down := confirm.Order{Key: one, Earlier: one, Later: two}, confirm.Order{Key: one, Earlier: two, Later: one}
	rejectsEach(t, func() *claim {
		return &claim{h: serial(t, "[:w 1 1]", "[:w 1 2]", "[:r 1 1]"), a: check.Anomaly{Type: "G-single-realtime"}, steps: []confirm.Step{
			{Supposes: []confirm.Order{up}, Cycle: []check.Edge{
				{From: 2, To: 4, Kind: "realtime"}, {From: 4, To: 2, Kind: "rw", Key: one, FromValue: one, ToValue: two},
			}},
			{Supposes: []confirm.Order{down}, Cycle: []check.Edge{
				{From: 0, To: 2, Kind: "realtime"}, {From: 2, To: 0, Kind: "ww", Key: one, FromValue: two, ToValue: one},
			}},
			{Split: up, Cases: [2]int{0, 1}},
		}}
	}, map[string]func(*claim){
		"there is one case only":         func(c *claim) { c.steps = c.steps[:1] },
		"both cases are the same":        func(c *claim) { c.steps[2].Cases = [2]int{0, 0} },
		"a case is the proof itself":     func(c *claim) { c.steps[2].Cases = [2]int{0, 2} },
		"an rw hides what it supposes":   func(c *claim) { c.steps[0].Supposes = nil },
		"a ww hides what it supposes":    func(c *claim) { c.steps[1].Supposes = nil },
		"the split is on something else": func(c *claim) { c.steps[2].Split.Key = two },
	})
}

func TestAssumptionsMustBeNamed(t *testing.T) {
	rejectsEach(t, func() *claim {
		return &claim{
			h: serial(t, "[:w 1 1]", "[:w 1 2]", "[:r 1 1]"), a: check.Anomaly{Type: "cyclic-versions", Assumes: []string{"sequential-keys"}},
			steps: []confirm.Step{{Cycle: []check.Edge{
				{From: 0, To: 2, Kind: "ww", Key: one, FromValue: one, ToValue: two},
				{From: 2, To: 0, Kind: "ww", Key: one, FromValue: two, ToValue: one},
			}}},
		}
	}, map[string]func(*claim){
		"none is named":        func(c *claim) { c.a.Assumes = nil },
		"another is named":     func(c *claim) { c.a.Assumes = []string{"wfr-keys"} },
		"the processes differ": func(c *claim) { c.h.Ops[2].Process = 1 },
	})
}

func TestNoFindingIsConfirmedInASoundHistory(t *testing.T) {
	h := serial(t, "[:r 1 []] [:append 1 1] [:append 1 2] [:r 1 [1 2]]", "[:r 1 [1 2]] [:append 1 3]", "[:r 1 [1 2 3]]")
	values := []history.Value{one, two, three, history.Ints(), history.Ints(1, 2), history.Ints(1, 2, 3)}
	for _, name := range []string{
		"unwritten-value", "duplicate-elements", "G1a", "G1b", "dirty-update", "future-read", "internal",
		"incompatible-order", "lost-update", "cyclic-versions", "G0",
	} {
		for _, first := range values {
			for _, second := range values {
				a := check.Anomaly{
					Type: name, Key: one, Ops: h.Ops, Elements: []history.Value{first, second},
					Mismatch: &check.Mismatch{Op: 0, MicroOp: 3, Actual: first},
				}
				if confirm.Anomaly(h, true, a, nil) == nil {
					t.Errorf("confirmed %s of %v", name, a.Elements)
				}
			}
		}
	}
}
