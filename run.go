package faultline

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/internal/store"
)

// Run runs a test, keeps it in a new folder of the store, and checks it.
//
// When ctx ends, the clients stop early; Run still heals, checks what there is and cleans up.
// An error is never a finding: it means that the test was wrong ([ErrBadTest]), or that the harness
// failed. Whatever was recorded by then is kept, and the error names its folder.
func Run(ctx context.Context, t Test) (*Result, error) {
	r := &runner{test: t}
	err := r.test.complete()
	if err == nil {
		r.plan, err = r.test.plan()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadTest, err)
	}
	manifest := r.manifest()
	dir, file, err := store.Create(r.test.Store, manifest)
	if err != nil {
		return nil, fmt.Errorf("making the run's folder: %w", err)
	}
	r.dir = dir
	r.ctx, r.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	defer r.fail(nil)
	r.recorder = newRecorder(file, r.fail)

	ending := r.record(ctx)
	var result *Result
	if err = context.Cause(r.ctx); err == nil {
		r.enter(Checking)
		limited, stop := t.Limits.Apply(r.ctx)
		defer stop()
		result, err = judge(limited, dir, manifest, ending, t.Workload.Checker)
	}
	if err == nil {
		err = store.WriteJSON(dir, store.ResultFile, result)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nWhat was recorded is in %s", err, dir)
	}
	return result, nil
}

// A runner is one run in progress.
type runner struct {
	test Test
	plan []Step
	dir  string
	// ctx ends only when the harness fails, with the first error that was passed to fail.
	ctx      context.Context
	fail     context.CancelCauseFunc
	recorder *recorder
	cluster  *cluster.Cluster
	// collecting is held while logs are copied.
	collecting sync.Mutex

	mu           sync.Mutex
	progress     Progress
	began, ended time.Time // of the Running stage
	// reporting keeps calls of test.Progress apart, and in order.
	reporting sync.Mutex
}
