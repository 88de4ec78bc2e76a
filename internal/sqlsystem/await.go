package sqlsystem

import (
	"context"
	"fmt"
	"time"

	"github.com/faultline/faultline/cluster"
)

// Await waits for a node that others must join to be ready.
func Await(ctx context.Context, n *cluster.Node, ready func(context.Context, *cluster.Node) error) error {
	for {
		err := ready(ctx, n)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s was not ready in time: %w\n%s", n.Name, err, n.Tail(context.WithoutCancel(ctx)))
		case <-time.After(20 * time.Millisecond):
		}
	}
}
