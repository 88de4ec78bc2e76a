package workload_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/system/memstore"
	"github.com/faultline/faultline/workload"
)

// run runs w until it has had some hundreds of outcomes, however slow the machine is.
func run(t *testing.T, w faultline.Workload, levels ...string) (*faultline.Result, error) {
	return runUntil(t, w, 300, 0, levels...)
}

// runUntil runs w until that many operations have succeeded, and that many have had an unknown outcome.
func runUntil(t *testing.T, w faultline.Workload, succeeded, unknown int, levels ...string) (*faultline.Result, error) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	return faultline.Run(ctx, faultline.Test{
		Workload: w, Levels: levels, Store: t.TempDir(), Nodes: 2, Concurrency: 4, Rate: 3000, TimeLimit: time.Minute, RequestTimeout: time.Minute,
		Progress: func(p faultline.Progress) {
			if p.Operations.OK >= succeeded && p.Operations.Info >= unknown {
				stop()
			}
		},
	})
}

func TestBothWays(t *testing.T) {
	fenced := workload.Options{Lock: workload.LockOptions{Fencing: true}}
	reentrant := workload.Options{Lock: workload.LockOptions{AcquireLimit: 2, Fencing: true}}
	for _, c := range []struct {
		name    string
		opts    workload.Options
		allowed []memstore.Bug
		caught  []memstore.Bug
	}{
		{"lock", workload.Options{}, []memstore.Bug{memstore.SameToken, memstore.NoToken}, []memstore.Bug{memstore.Forgets, memstore.OneTooMany, memstore.AnyoneReleases}},
		{"lock", fenced, nil, []memstore.Bug{memstore.SameToken}},
		{"lock", reentrant, nil, []memstore.Bug{memstore.OneTooMany, memstore.SameToken}},
		{"semaphore", workload.Options{}, nil, []memstore.Bug{memstore.OneTooMany, memstore.AnyoneReleases}},
		{"semaphore", workload.Options{Semaphore: workload.SemaphoreOptions{Permits: 3}}, nil, nil},
		{"unique-ids", workload.Options{}, nil, []memstore.Bug{memstore.Forgets}},
		{"bank", workload.Options{}, nil, []memstore.Bug{memstore.Forgets}},
		{"counter", workload.Options{}, nil, []memstore.Bug{memstore.Forgets}},
		{"queue", workload.Options{}, nil, []memstore.Bug{memstore.Forgets, memstore.Redelivers}},
		{"queue", workload.Options{Queue: workload.QueueOptions{AllowDuplicates: true}}, []memstore.Bug{memstore.Redelivers}, []memstore.Bug{memstore.Forgets}},
	} {
		for _, bug := range slices.Concat([]memstore.Bug{""}, c.allowed, c.caught) {
			t.Run(c.name+"/"+string(bug), func(t *testing.T) {
				t.Parallel()
				store := &memstore.Store{Bug: bug, AcquireLimit: max(c.opts.Lock.AcquireLimit, 1), Permits: max(c.opts.Semaphore.Permits, 2)}
				want, unknown := check.Invalid, 0
				if !slices.Contains(c.caught, bug) {
					// A read that is lost only fails, so the run goes on until some other request is.
					want, unknown, store.UnsureEvery = check.Valid, 1, 50
				}
				all := workload.All(store.Open, c.opts)
				r, err := runUntil(t, all[slices.IndexFunc(all, func(w faultline.Workload) bool { return w.Name == c.name })], 300, unknown)
				if err != nil {
					t.Fatal(err)
				}
				if r.Verdict != want || r.Operations.Info < unknown {
					t.Errorf("%v (%s) after %+v, want %v", r.Verdict, r.Summary, r.Operations, want)
				}
			})
		}
	}
}

func TestFencingNeedsTokens(t *testing.T) {
	store := &memstore.Store{Bug: memstore.NoToken, AcquireLimit: 1}
	_, err := run(t, workload.Lock(store.Open, workload.LockOptions{Fencing: true}))
	if err == nil || !strings.Contains(err.Error(), "fencing needs a token") {
		t.Errorf("got %v", err)
	}
}

func TestAnOwnerHoldsUntilTimeIsUpAndThenReleases(t *testing.T) {
	store := &memstore.Store{AcquireLimit: 1}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r, err := faultline.Run(ctx, faultline.Test{
		Workload: workload.Lock(store.Open, workload.LockOptions{Hold: time.Hour}),
		Store:    t.TempDir(), Concurrency: 2, TimeLimit: time.Minute, RequestTimeout: time.Minute,
		Progress: func(p faultline.Progress) {
			if p.Operations.OK > 0 && p.Operations.Fail > 20 {
				stop()
			}
		},
	})
	// The rival's last acquire may come after the release.
	if err != nil || r.Verdict != check.Valid || r.Operations.OK != 2 && r.Operations.OK != 4 {
		t.Errorf("got %+v and %v", r, err)
	}
}

// A lingering client holds back its last acquire until time is up and the others have finished.
type lingering struct {
	*memstore.Client
	over   context.Context
	closed *atomic.Int32
}

func (c lingering) TryLock(ctx context.Context) (int64, bool, error) {
	if c.over != nil {
		<-c.over.Done()
		time.Sleep(100 * time.Millisecond)
	}
	return c.Client.TryLock(ctx)
}

func (lingering) Unlock(context.Context) (bool, error) {
	return false, faultline.Definite(errors.New("not sent"))
}

func (c lingering) Close() error {
	c.closed.Add(1)
	return c.Client.Close()
}

func TestAnOwnerIsNotClosedWhileARivalWaits(t *testing.T) {
	store := &memstore.Store{AcquireLimit: 1}
	over, stop := context.WithCancel(t.Context())
	defer stop()
	var opened, closed atomic.Int32
	w := workload.Lock(func(ctx context.Context, c *faultline.Client) (lingering, error) {
		conn, err := store.Open(ctx, c)
		if opened.Add(1) == 1 {
			return lingering{conn, nil, &closed}, err
		}
		return lingering{conn, over, &closed}, err
	}, workload.LockOptions{})
	r, err := faultline.Run(over, faultline.Test{
		Workload: w, Store: t.TempDir(), Concurrency: 2, TimeLimit: time.Minute, RequestTimeout: time.Minute,
		Progress: func(p faultline.Progress) {
			if p.Operations.OK > 0 && opened.Load() == 2 {
				stop()
			}
		},
	})
	if err != nil || r.Verdict != check.Valid || closed.Load() != 2 {
		t.Errorf("got %+v and %v, with %d closed", r, err, closed.Load())
	}
}

// A scripted queue gives these replies to its dequeues, and is then empty.
type scripted struct {
	*memstore.Client
	replies []any
}

func (q *scripted) Dequeue(context.Context) (history.Value, error) {
	var next any
	if len(q.replies) > 0 {
		next, q.replies = q.replies[0], q.replies[1:]
	}
	element, _ := next.(history.Value)
	err, _ := next.(error)
	return element, err
}

func TestADrainThatIsRefusedHalfway(t *testing.T) {
	for want, refusal := range map[check.Verdict]error{
		check.Unknown: errors.New("refused"), check.Invalid: &faultline.Error{Type: "corrupt", Anomaly: true},
	} {
		w := workload.Queue(func(ctx context.Context, c *faultline.Client) (*scripted, error) {
			conn, err := new(memstore.Store).Open(ctx, c)
			return &scripted{conn, []any{nil, history.Int(1), faultline.Definite(refusal)}}, err
		}, workload.QueueOptions{})
		w.Run = func(_ context.Context, c *faultline.Client) error {
			c.Do("enqueue", history.Int(1), func(context.Context) (history.Value, error) { return history.Int(1), nil })
			return nil
		}
		r, err := faultline.Run(t.Context(), faultline.Test{Workload: w, Store: t.TempDir(), Concurrency: 1})
		if err != nil || r.Verdict != want || r.Operations.Info != 1 {
			t.Errorf("got %+v and %v", r, err)
		}
	}
}
