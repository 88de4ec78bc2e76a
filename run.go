package faultline

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/internal/model"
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

func (r *runner) manifest() *store.Manifest {
	t := &r.test
	m := &store.Manifest{
		Format: store.Format, Version: store.Version(), Scenario: t.Scenario(), Started: time.Now(), Seed: t.Seed,
		Workload: t.Workload.Name, Faults: t.faultNames(), Nodes: cluster.Names(t.Nodes),
		Concurrency: t.Concurrency, Rate: t.Rate, TimeLimit: t.TimeLimit, FaultInterval: t.FaultInterval,
		RequestTimeout: t.RequestTimeout, RecoveryTimeout: t.RecoveryTimeout, Settings: t.Settings, Command: t.Command,
	}
	m.Plan, _ = json.Marshal(r.plan) // plain data cannot fail
	if t.System != nil {
		m.System, m.Lab = t.System.Name, cluster.CanCut() == nil
	}
	if spec, ok := t.Workload.Checker.(model.Spec); ok {
		m.Check = &spec
	}
	return m
}

// record takes the run through every stage before the check. stop ends the clients early.
func (r *runner) record(stop context.Context) (ending Ending) {
	defer r.recorder.close()
	r.enter(Starting)
	// These are apart so that a listener that blocks, as on a full pipe, cannot hold up the history.
	defer every(100*time.Millisecond, r.recorder.flush)()
	defer every(100*time.Millisecond, func() { r.update(func(*Progress) {}) })()

	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()

	if r.test.System != nil {
		var err error
		if r.cluster, err = cluster.Start(r.ctx, cluster.Options{Nodes: r.test.Nodes, LogDir: filepath.Join(r.dir, store.NodesDir)}); err != nil {
			r.fail(fmt.Errorf("making the nodes: %w", err))
			return ending
		}
		defer r.stopCluster(every(100*time.Millisecond, r.collect))
		if err := r.startSystem(ctx); err != nil && stop.Err() == nil {
			r.collect() // a crash is the better explanation
			r.fail(err)
		}
	}
	seats := make([]*seat, r.test.Concurrency)
	for i := range seats {
		seats[i] = &seat{index: i, id: i, process: i}
	}
	if teardown := r.test.Workload.Teardown; teardown != nil && ctx.Err() == nil {
		defer r.runBriefly(context.WithoutCancel(ctx), teardown, seats[:1])
	}
	if r.setUp(ctx, seats[:1]); ctx.Err() != nil {
		return Ending{Interrupted: true}
	}

	r.runWorkload(ctx, seats)
	ending.Interrupted = stop.Err() != nil
	if err := r.finish(seats); err != nil {
		ending.Unrecovered = err.Error()
	}
	return ending
}

// every calls f at each interval, until stop is called.
func every(interval time.Duration, f func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for sleep(ctx, interval) {
			f()
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (r *runner) setUp(ctx context.Context, seats []*seat) {
	if r.test.Workload.Setup == nil || ctx.Err() != nil {
		return
	}
	err := fmt.Errorf("the workload's setup took more than %v", r.test.RecoveryTimeout)
	if r.runBriefly(ctx, r.test.Workload.Setup, seats) {
		err = r.awaitReady(ctx) // replicas may have yet to get what it made
	}
	if err != nil && ctx.Err() == nil {
		r.fail(err)
	}
}

func (r *runner) runWorkload(ctx context.Context, seats []*seat) {
	ctx, timeUp := context.WithTimeout(ctx, r.test.TimeLimit)
	r.enter(Running)
	var nemesis sync.WaitGroup
	nemesis.Go(func() { r.injectFaults(ctx) })
	r.runClients(&phase{
		ctx: ctx, requests: r.ctx, requestTimeout: r.test.RequestTimeout,
		pacer: newPacer(r.test.Rate, newRand(r.test.Seed, paceStream)), work: r.test.Workload.Run,
	}, seats)
	timeUp()
	nemesis.Wait()
}

// runBriefly runs a workload's function other than its loop, and reports whether they finished in time.
func (r *runner) runBriefly(ctx context.Context, work func(context.Context, *Client) error, seats []*seat) bool {
	ctx, cancel := context.WithTimeout(ctx, r.test.RecoveryTimeout)
	defer cancel()
	const rate = 200
	return r.runClients(&phase{
		ctx: ctx, requests: ctx, requestTimeout: 10 * r.test.RequestTimeout,
		pacer: newPacer(rate, newRand(r.test.Seed, paceStream)), work: work,
	}, seats)
}

// finish waits for the system to recover, and makes the final reads. Its error says why it could not.
func (r *runner) finish(seats []*seat) error {
	r.enter(Recovering)
	if r.cluster != nil {
		for _, n := range r.cluster.Nodes {
			if err := n.Restart(r.ctx); err != nil { // it may have crashed
				return err
			}
		}
	}
	if err := r.awaitReady(r.ctx); err != nil {
		return err
	}
	if final := r.test.Workload.Final; final != nil && !r.runBriefly(r.ctx, final, seats[:min(len(seats), max(r.test.Nodes, 1))]) {
		return fmt.Errorf("the final reads did not finish within %v", r.test.RecoveryTimeout)
	}
	return nil
}
