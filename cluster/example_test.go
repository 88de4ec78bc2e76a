package cluster_test

import (
	"context"
	"fmt"

	"github.com/faultline/faultline/cluster"
)

// A System's Start is given its cluster. This makes one, so its program begins with cluster.Main.
func Example() {
	ctx := context.Background()
	c, err := cluster.Start(ctx, cluster.Options{Nodes: 2})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	for _, n := range c.Nodes {
		fmt.Println(n.Name, n.Start(ctx, cluster.Process{Name: "server", Args: []string{"sleep", "600"}}))
	}

	n2 := c.Node("n2")
	fmt.Println("kill:", n2.Kill(ctx, "server"))
	fmt.Println("there is nothing to pause:", n2.Pause(ctx) != nil)
	fmt.Println("restart:", n2.Restart(ctx))
	// Output:
	// n1 <nil>
	// n2 <nil>
	// kill: <nil>
	// there is nothing to pause: true
	// restart: <nil>
}
