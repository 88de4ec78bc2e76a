package fault_test

import (
	"context"
	"fmt"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/fault"
)

// A fault usually goes in a Test's Faults. This takes one step of it, as a run would.
func Example() {
	ctx := context.Background()
	c, err := cluster.Start(ctx, cluster.Options{Nodes: 1})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	if err := c.Nodes[0].Start(ctx, cluster.Process{Name: "server", Args: []string{"sleep", "600"}}); err != nil {
		panic(err)
	}

	kill, step := fault.Kill(fault.KillOptions{Process: "server"}), faultline.Step{Nodes: []string{"n1"}}
	effect, err := kill.Inject(ctx, c, step)
	fmt.Println(effect.Summary, err)
	fmt.Println("repair:", kill.Repair(ctx, c, step))
	// Output:
	// server killed on n1 <nil>
	// repair: <nil>
}
