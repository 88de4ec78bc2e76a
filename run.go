package faultline

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/report"
	"github.com/faultline/faultline/internal/store"
)

// Run runs a test, keeps it in a new folder of the store, checks it, and writes its report.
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

	logs := store.NewLogIndex(dir)
	noteLogs := func() { logs.Note(time.Since(r.recorder.start)) }
	stopNoting := every(50*time.Millisecond, noteLogs)
	end := r.record(ctx)
	stopNoting()
	noteLogs()

	var result *Result
	var h *history.History
	if err = context.Cause(r.ctx); err == nil {
		r.enter(Checking)
		limited, stop := r.test.Limits.Apply(r.ctx)
		defer stop()
		result, h, err = judge(limited, dir, manifest, end, r.test.Workload.Checker)
	}
	if err == nil {
		err = store.WriteJSON(dir, store.ResultFile, result)
	}
	if err != nil {
		r.reportFailure(manifest, end, err)
		return nil, fmt.Errorf("%w\nWhat was recorded is in %s", err, dir)
	}
	if err := writeReport(result, h); err != nil {
		result.ReportError = err.Error()
	}
	return result, nil
}

func writeReport(result *Result, h *history.History) error {
	page, err := report.Run(result.Dir, result, h)
	if err == nil {
		err = store.WriteFile(result.Dir, store.ReportFile, page)
	}
	if err == nil {
		result.Report = filepath.Join(result.Dir, store.ReportFile)
	}
	return err
}

// reportFailure keeps the harness's error, and draws what was recorded. The disk may be the very
// trouble, so its own errors would only hide the one that matters.
func (r *runner) reportFailure(m *store.Manifest, end ending, failure error) {
	if store.WriteFile(r.dir, store.FailureFile, []byte(failure.Error()+"\n")) != nil {
		return
	}
	ctx, stop := r.test.Limits.Apply(context.Background())
	defer stop()
	if result, h, err := judge(ctx, r.dir, m, end, report.NoChecker); err == nil {
		_ = writeReport(result, h)
	}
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
	// tookEffect marks the faults that have done so. It is the nemesis's own.
	tookEffect map[string]bool
	// collecting is held while logs are copied.
	collecting sync.Mutex

	mu           sync.Mutex
	progress     Progress
	began, ended time.Time // of the Running stage
	// reporting keeps calls of test.Progress apart, and in order.
	reporting sync.Mutex
}
