package fault_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/fault"
)

func TestOnlyOneNodeIsEverFailedOver(t *testing.T) {
	var calls []string
	note := func(what string, err error) func(context.Context, *cluster.Cluster, *cluster.Node) error {
		return func(_ context.Context, _ *cluster.Cluster, n *cluster.Node) error {
			calls = append(calls, what+" "+n.Name)
			return err
		}
	}
	halfway := errors.New("it stopped halfway")
	faults := fault.Failovers(fault.FailoverOptions{Graceful: note("graceful", nil), Hard: note("hard", halfway), Recover: note("recover", nil)})
	graceful, hard := faults[0], faults[1]
	c := &cluster.Cluster{Nodes: []*cluster.Node{{Name: "n1"}, {Name: "n2"}}}
	first, second := faultline.Step{Nodes: []string{"n1"}}, faultline.Step{Nodes: []string{"n2"}}

	_, err := graceful.Inject(t.Context(), c, first)
	must(t, err)
	if _, err := hard.Inject(t.Context(), c, second); !errors.Is(err, halfway) {
		t.Errorf("the hard failover gave %v", err)
	}
	must(t, graceful.Repair(t.Context(), c, first))
	calls = append(calls, "later")
	must(t, hard.Repair(t.Context(), c, second))
	if want := []string{"graceful n1", "recover n1", "hard n2", "later", "recover n2"}; !slices.Equal(calls, want) {
		t.Errorf("got %q, want %q", calls, want)
	}
}

func TestAFailoverNeedsNodesToSpare(t *testing.T) {
	nothing := func(context.Context, *cluster.Cluster, *cluster.Node) error { return nil }
	faults := fault.Failovers(fault.FailoverOptions{Hard: nothing, Recover: nothing, MinNodes: 3})
	if len(faults) != 1 || faults[0].Name != "hard-failover" {
		t.Fatalf("got %d faults", len(faults))
	}
	if _, err := faults[0].Plan(rand.New(rand.NewPCG(1, 2)), cluster.Names(2)); err == nil || !strings.Contains(err.Error(), "at least 3 nodes") {
		t.Errorf("two nodes gave %v", err)
	}
}
