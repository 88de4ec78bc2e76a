package postgres

import (
	"context"
	"testing"
	"time"

	"github.com/faultline/faultline/cluster"
)

// A kill leaves the lock file empty if it comes between that file's making and its first write.
func TestARestartClearsAnEmptyLockFile(t *testing.T) {
	t.Parallel()
	n := startServer(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, n.Kill(ctx, ""))
	must(t, n.Run(ctx, cluster.Process{Name: "empty", Args: []string{"sh", "-c", ": > db/postmaster.pid"}, NotRoot: true}))
	must(t, n.Restart(ctx))
	must(t, n.Await(ctx, func(ctx context.Context, n *cluster.Node) error { return execute(ctx, n, "SELECT 1") }))
}
