package etcd

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/faultline/faultline"
)

// leaseSeconds is the shortest that etcd grants, so that a lease can run out within a fault.
const leaseSeconds = 1

// A lease is etcd's own session and mutex. A client drops it after any error, and lets it run out.
type lease struct {
	api   *clientv3.Client
	mutex *concurrency.Mutex
	held  bool
}

func (c *client) newLease(ctx context.Context) error {
	api := clientv3.NewCtxClient(context.Background())
	api.KV, api.Lease = c.kv, clientv3.NewLeaseFromLeaseClient(pb.NewLeaseClient(c.conn), api, leaseSeconds*time.Second)
	granted, err := api.Grant(ctx, leaseSeconds)
	if err != nil {
		_ = api.Close()
		return err
	}
	session, err := concurrency.NewSession(api, concurrency.WithLease(granted.ID))
	if err != nil {
		_ = api.Close()
		return err
	}
	c.lease = &lease{api: api, mutex: concurrency.NewMutex(session, "lock")}
	return nil
}

func (c *client) dropLease() {
	if c.lease != nil {
		_ = c.lease.api.Close()
		c.lease = nil
	}
}

// TryLock returns the store's revision at the moment when the lock was taken.
func (c *client) TryLock(ctx context.Context) (token int64, ok bool, err error) {
	if err = c.connect(ctx); err == nil && c.lease == nil {
		err = c.newLease(ctx)
	}
	if err != nil || c.lease.held {
		return 0, false, faultline.Definite(err)
	}
	switch err := c.lease.mutex.TryLock(ctx); {
	case errors.Is(err, concurrency.ErrLocked):
		return 0, false, nil
	case err != nil:
		c.dropLease()
		return 0, false, err
	}
	c.lease.held = true
	return c.lease.mutex.Header().Revision, true, nil
}

func (c *client) Unlock(ctx context.Context) (bool, error) {
	if c.lease == nil || !c.lease.held {
		return false, nil
	}
	c.lease.held = false
	err := c.lease.mutex.Unlock(ctx)
	if err != nil {
		c.dropLease()
	}
	return err == nil, err
}
