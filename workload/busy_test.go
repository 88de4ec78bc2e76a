package workload_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/format/store"
	"github.com/faultline/faultline/internal/system/memstore"
	"github.com/faultline/faultline/workload"
)

// runWith runs w on three nodes until it has had some number of outcomes, however slow the machine is.
func runWith(t *testing.T, w faultline.Workload, clients, outcomes int) (*faultline.Result, []history.Op) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r, err := faultline.Run(ctx, faultline.Test{
		Workload: w, Store: t.TempDir(), Nodes: 3, Concurrency: clients, Rate: 10_000, TimeLimit: time.Minute, RequestTimeout: time.Minute,
		Progress: func(p faultline.Progress) {
			if p.Operations.Total() >= outcomes {
				stop()
			}
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	h, err := store.ReadHistory(t.Context(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	return r, h.Load().Ops
}

func stock(s *memstore.Store, name string) faultline.Workload {
	all := workload.All(s.Open, workload.Options{Semaphore: workload.SemaphoreOptions{Permits: s.Permits}})
	return all[slices.IndexFunc(all, func(w faultline.Workload) bool { return w.Name == name })]
}

func succeeded(ops []history.Op, f string) (n int) {
	for _, op := range ops {
		if op.F == f && op.Outcome == history.OK {
			n++
		}
	}
	return n
}

func TestWorkloadsAreBusyWithAnyNumberOfClients(t *testing.T) {
	// Each kind of operation, and the least percentage of all operations that must be its successes.
	for name, least := range map[string]map[string]int{
		"register":   {"read": 15, "write": 4, "cas": 8},
		"getset":     {"read": 15, "write": 15},
		"set":        {"read": 1, "add": 50},
		"append":     {"txn": 90},
		"rw":         {"txn": 90},
		"lock":       {"acquire": 15, "release": 15},
		"semaphore":  {"acquire": 15, "release": 15},
		"unique-ids": {"generate": 90},
		"bank":       {"read": 15, "transfer": 15},
		"counter":    {"read": 15, "add": 15},
		"queue":      {"enqueue": 30, "dequeue": 30},
	} {
		for _, clients := range []int{1, 12, 1000} {
			t.Run(fmt.Sprint(name, "/", clients), func(t *testing.T) {
				t.Parallel()
				// After a stall of the machine all clients race at once, and few can win. One such round must not decide the shares.
				outcomes := max(600, 8*clients)
				r, ops := runWith(t, stock(&memstore.Store{AcquireLimit: 1, Permits: 2}, name), clients, outcomes)
				if r.Verdict != check.Valid {
					t.Errorf("%v: %s", r.Verdict, r.Summary)
				}
				for f, percent := range least {
					if n := succeeded(ops, f); n*100 < percent*len(ops) {
						t.Errorf("%s succeeded %d times in %d operations", f, n, len(ops))
					}
				}
			})
		}
	}
}

func TestBugsAreCaughtWithAnyNumberOfClients(t *testing.T) {
	for name, bugs := range map[string][]memstore.Bug{
		"register":   {memstore.Forgets, memstore.NeverCompares},
		"getset":     {memstore.Forgets},
		"set":        {memstore.Forgets},
		"append":     {memstore.Forgets},
		"rw":         {memstore.Forgets},
		"lock":       {memstore.Forgets, memstore.OneTooMany, memstore.AnyoneReleases},
		"semaphore":  {memstore.Forgets, memstore.OneTooMany, memstore.AnyoneReleases},
		"unique-ids": {memstore.Forgets},
		"counter":    {memstore.Forgets},
		"queue":      {memstore.Forgets, memstore.Redelivers},
	} {
		for _, bug := range bugs {
			for _, clients := range []int{1, 1000} {
				if bug == memstore.AnyoneReleases && clients == 1 {
					continue // there is nobody else to hold it
				}
				t.Run(fmt.Sprint(name, "/", bug, "/", clients), func(t *testing.T) {
					t.Parallel()
					r, _ := runWith(t, stock(&memstore.Store{Bug: bug, AcquireLimit: 1, Permits: 5}, name), clients, 800)
					if r.Verdict != check.Invalid {
						t.Errorf("%v: %s", r.Verdict, r.Summary)
					}
				})
			}
		}
	}
}

func TestALockChangesHandsThoughRepliesAreLost(t *testing.T) {
	for _, name := range []string{"lock", "semaphore"} {
		for _, clients := range []int{3, 1000} {
			t.Run(fmt.Sprint(name, "/", clients), func(t *testing.T) {
				t.Parallel()
				r, ops := runWith(t, stock(&memstore.Store{AcquireLimit: 1, Permits: 2, UnsureEvery: 47}, name), clients, 800)
				if n := succeeded(ops, "acquire"); r.Verdict != check.Valid || r.Operations.Info == 0 || n < len(ops)/10 {
					t.Errorf("%v (%s), with %d acquires in %+v", r.Verdict, r.Summary, n, r.Operations)
				}
			})
		}
	}
}

// A silentLock answers nothing until it is woken.
type silentLock struct{ woken <-chan struct{} }

func (s silentLock) TryLock(ctx context.Context) (int64, bool, error) {
	_, err := s.Unlock(ctx)
	return 0, false, err
}

func (s silentLock) Unlock(context.Context) (bool, error) {
	<-s.woken
	return false, errors.New("timeout")
}

func (silentLock) Close() error { return nil }

// A countedLock calls acquired for each acquire that succeeds.
type countedLock struct {
	*memstore.Client
	acquired func()
}

func (c countedLock) TryLock(ctx context.Context) (int64, bool, error) {
	token, ok, err := c.Client.TryLock(ctx)
	if ok {
		c.acquired()
	}
	return token, ok, err
}

func TestClientsOfASilentNodeHoldUpNobody(t *testing.T) {
	t.Parallel()
	const wanted = 200
	s := &memstore.Store{AcquireLimit: 1}
	woken := make(chan struct{})
	var acquires atomic.Int32
	acquired := func() {
		if acquires.Add(1) == wanted {
			close(woken)
		}
	}
	w := workload.Lock(func(ctx context.Context, c *faultline.Client) (workload.LockClient, error) {
		if c.Node.Name == "n1" {
			return silentLock{woken}, nil
		}
		conn, err := s.Open(ctx, c)
		return countedLock{conn, acquired}, err
	}, workload.LockOptions{})
	if r, _ := runWith(t, w, 12, 1000); r.Verdict != check.Valid || acquires.Load() < wanted {
		t.Errorf("%v (%s), with %d acquires", r.Verdict, r.Summary, acquires.Load())
	}
}

// A lateLock's first acquire that succeeds does not return until its client has been replaced.
type lateLock struct {
	*memstore.Client
	first    *atomic.Bool
	replaced <-chan struct{}
}

func (l lateLock) TryLock(ctx context.Context) (int64, bool, error) {
	token, ok, err := l.Client.TryLock(ctx)
	if ok && l.first.CompareAndSwap(true, false) {
		<-l.replaced
	}
	return token, ok, err
}

func TestAnAcquireThatComesTooLateIsGivenUp(t *testing.T) {
	t.Parallel()
	s := &memstore.Store{AcquireLimit: 1}
	var first atomic.Bool
	first.Store(true)
	replaced := make(chan struct{})
	w := workload.Lock(func(ctx context.Context, c *faultline.Client) (lateLock, error) {
		if c.ID == 1 {
			close(replaced)
		}
		conn, err := s.Open(ctx, c)
		return lateLock{conn, &first, replaced}, err
	}, workload.LockOptions{})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r, err := faultline.Run(ctx, faultline.Test{
		Workload: w, Store: t.TempDir(), Concurrency: 1, RequestTimeout: 200 * time.Millisecond,
		Progress: func(p faultline.Progress) {
			if p.Operations.OK >= 10 {
				stop()
			}
		},
	})
	if err != nil || r.Verdict != check.Valid || r.Operations.Info == 0 || r.Operations.OK < 10 {
		t.Errorf("got %+v and %v", r, err)
	}
}

func TestOnlySomeOwnersHoldLong(t *testing.T) {
	t.Parallel()
	s := &memstore.Store{AcquireLimit: 1}
	w := workload.Lock(s.Open, workload.LockOptions{Hold: time.Hour, HoldOneIn: 30})
	r, ops := runWith(t, w, 2, 2000)
	// The lock changes hands for a while, and then an owner keeps it to the end.
	if n := succeeded(ops, "acquire"); r.Verdict != check.Valid || n <= 2 || n > len(ops)/8 {
		t.Errorf("%v (%s), with %d acquires in %d operations", r.Verdict, r.Summary, n, len(ops))
	}
}
