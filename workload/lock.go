package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/model"
)

// A LockClient uses one lock, which starts free. The owner is the client, so it
// must keep its identity, such as its session, whatever errors it meets.
type LockClient interface {
	// TryLock reports whether it took the lock. It may wait, but should give up before ctx ends. An
	// owner that is at the acquire limit is refused. The fencing token is above 0, or 0 if there is none.
	TryLock(ctx context.Context) (token int64, ok bool, err error)
	// Unlock gives up one hold, and reports whether the client had one.
	Unlock(ctx context.Context) (ok bool, err error)
	io.Closer
}

// LockOptions say what a lock promises.
type LockOptions struct {
	// AcquireLimit is how many times the owner may hold it at once: 1 by default.
	AcquireLimit int
	// Fencing means that each owner's token is above all before it, and stays the same while it holds the lock.
	Fencing bool
	// Expires is for a lock that can run out under its owner, and so promises no mutual exclusion.
	// Only its fencing tokens are checked.
	Expires bool
	// Hold is how long an owner keeps it before it begins to release. By default that is just until
	// the owner's next turn.
	Hold time.Duration
}

// Lock returns the workload that acquires and releases a lock, and checks that it is linearizable.
// Clients also try to go past the acquire limit, and to release what they do not hold.
func Lock[C LockClient](open Opener[C], opts LockOptions) faultline.Workload {
	limit := cmp.Or(opts.AcquireLimit, 1)
	acquire := func(ctx context.Context, s *session[C]) (history.Value, error) {
		token, ok, err := s.conn.TryLock(ctx)
		err = unless(ok, err, errNotAcquired)
		if token > 0 {
			return history.Int(token), err
		}
		if err == nil && (opts.Fencing || opts.Expires) { // with no tokens, the check of them could not fail
			s.Abort(fmt.Errorf("fencing needs a token above 0, but client %d acquired the lock with %d", s.ID, token))
		}
		return history.Value{}, err
	}
	w := holding(open, limit, opts.Hold, acquire, C.Unlock)
	w.Name, w.Checker = "lock", model.Spec{Model: "lock", AcquireLimit: limit, Fencing: opts.Fencing}
	if opts.Expires {
		w.Checker = model.Spec{Model: "fencing"}
	}
	return w
}

// A SemaphoreClient uses one semaphore, whose permits start free and never expire. A permit belongs
// to the client that acquired it, as for a [LockClient].
type SemaphoreClient interface {
	// TryAcquire reports whether it took a permit. It may wait, but should give up before ctx ends.
	TryAcquire(ctx context.Context) (ok bool, err error)
	// Release gives back one permit, and reports whether the client had one.
	Release(ctx context.Context) (ok bool, err error)
	io.Closer
}

// SemaphoreOptions describe a semaphore.
type SemaphoreOptions struct {
	// Permits is how many it has: 2 by default. The system, or its client, must make it so.
	Permits int
	// Hold is as in [LockOptions].
	Hold time.Duration
}

// Semaphore returns the workload that acquires and releases permits, and checks that the semaphore
// is linearizable.
func Semaphore[C SemaphoreClient](open Opener[C], opts SemaphoreOptions) faultline.Workload {
	acquire := func(ctx context.Context, s *session[C]) (history.Value, error) {
		ok, err := s.conn.TryAcquire(ctx)
		return history.Value{}, unless(ok, err, errNotAcquired)
	}
	w := holding(open, 1, opts.Hold, acquire, C.Release)
	w.Name, w.Checker = "semaphore", model.Spec{Model: "semaphore", Permits: cmp.Or(opts.Permits, 2)}
	return w
}

var (
	errNotAcquired = faultline.Definite(errors.New("it was not free"))
	errNotHeld     = faultline.Definite(errors.New("the client did not hold it"))
)

// holding returns a workload whose clients acquire up to limit times, or now and then once more, and
// then release until they are refused. So a hold that an unknown outcome left behind is soon given up.
// They release even when time is up, so that the history ends with nothing held.
//
// No connection is closed until every client is done. Closing one may free what it holds, and a
// rival's last acquire would then look like a second owner.
func holding[C io.Closer](
	open Opener[C], limit int, hold time.Duration,
	acquire func(context.Context, *session[C]) (history.Value, error),
	release func(C, context.Context) (bool, error),
) faultline.Workload {
	var mu sync.Mutex
	var done []*session[C]
	return faultline.Workload{
		Run: func(ctx context.Context, c *faultline.Client) error {
			s := &session[C]{Client: c, open: open}
			take := func(ctx context.Context) (history.Value, error) { return acquire(ctx, s) }
			give := func(ctx context.Context) (history.Value, error) {
				ok, err := release(s.conn, ctx)
				return history.Value{}, unless(ok, err, errNotHeld)
			}
			for s.nextWrite() {
				if s.repeat("acquire", limit+s.Rand.IntN(4)/3, take, s.Next) > 0 {
					select {
					case <-time.After(hold):
					case <-ctx.Done():
					}
				}
				turn := func() bool { return s.Next() || s.opened }
				if turn() {
					s.repeat("release", limit+1, give, turn)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			done = append(done, s)
			return nil
		},
		Teardown: func(context.Context, *faultline.Client) error {
			var closing sync.WaitGroup
			mu.Lock()
			for _, s := range done {
				closing.Go(s.close)
			}
			done = nil
			mu.Unlock()
			closing.Wait()
			return nil
		},
	}
}

// repeat makes a request until it does not succeed, up to some times, and returns how many did.
// Each after the first waits for its turn.
func (s *session[C]) repeat(f string, times int, request func(context.Context) (history.Value, error), turn func() bool) (n int) {
	for n < times && (n == 0 || turn()) && s.do(f, history.Value{}, request) {
		n++
	}
	return n
}
