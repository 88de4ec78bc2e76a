package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/spf13/pflag"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/fault"
	"github.com/faultline/faultline/internal/progress"
	"github.com/faultline/faultline/internal/terminal"
)

// run is the worker's part. Only here is it known whether there is a lab.
func (r *runFlags) run(ctx context.Context, t faultline.Test, flags *pflag.FlagSet) *answer {
	status := terminal.NewStatus(os.Stderr)
	if t.System != nil {
		noLab := cluster.CanCut()
		if noLab != nil {
			status.Say("The nodes are plain processes on loopback, because %v", noLab)
		}
		if !flags.Changed("nemesis") {
			if t.Faults = []faultline.Fault{fault.Partition(r.partition)}; noLab != nil || t.Nodes == 1 {
				t.Faults = []faultline.Fault{fault.Kill(r.kill)}
			}
			if noLab != nil && t.Nodes > 1 {
				status.Say("Links cannot be cut there, so this run uses kills in place of partitions.")
			}
			_ = flags.Set("nemesis", t.Faults[0].Name)
		}
	}
	if !flags.Changed("seed") {
		t.Seed = rand.Uint64N(1_000_000)
		_ = flags.Set("seed", fmt.Sprint(t.Seed))
	}
	r.limitHeap()
	t.Settings, t.Command = r.describe(flags)
	t.Limits = r.limits
	announce := sync.OnceFunc(func() { status.Say("%s, seed %d", t.Scenario(), t.Seed) })
	t.Progress = func(p faultline.Progress) {
		announce()
		status.Run(p)
	}
	defer context.AfterFunc(ctx, func() {
		status.Say("Interrupted: healing, and checking what there is. Interrupt again to quit at once.")
	})()

	result, err := faultline.Run(progress.Listen(ctx, func(u progress.Update) { status.Check("checking", u) }), t)
	status.Clear()
	if err == nil {
		return &answer{result: *result, code: exitCode(result.Verdict)}
	}
	failure := &answer{result: faultline.Result{Scenario: t.Scenario()}, err: err, code: exitFailed}
	if errors.Is(err, faultline.ErrBadTest) {
		failure.code = exitRefused
	}
	return failure
}
