package sqltest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/model"
	"github.com/faultline/faultline/txn"
)

func internalTable(ctx context.Context, c *client) error {
	return c.create(ctx, "internal", "id INTEGER NOT NULL PRIMARY KEY, val INTEGER")
}

// internal is the workload that checks each transaction against itself.
func (s *suite) internal() faultline.Workload {
	return faultline.Workload{
		Name:    "internal",
		Checker: model.Spec{Model: "internal"},
		Run: s.loop(func(c *client) {
			t := c.internalTxn()
			c.owner.Do("txn", t.Value(), func(ctx context.Context) (history.Value, error) {
				var done txn.Txn
				err := c.transact(ctx, func() (err error) {
					done, err = c.playInternal(ctx, t)
					return err
				})
				return done.Value(), err
			})
		}),
	}
}

// loop makes a workload's Run out of one turn.
func (s *suite) loop(turn func(*client)) func(context.Context, *faultline.Client) error {
	return func(_ context.Context, owner *faultline.Client) error {
		c := s.newClient(owner)
		defer c.Close()
		for owner.Next() {
			turn(c)
		}
		return nil
	}
}

// internalTxn makes a transaction that ends by reading each key that it touched. The keys move on
// quickly, so that inserts race as well as updates.
func (c *client) internalTxn() (t txn.Txn) {
	const keys, values, keyLife = 4, 8, 200 * time.Millisecond
	rng, oldest := c.owner.Rand, int64(c.owner.Elapsed()/keyLife)
	var reads txn.Txn
	for range 1 + rng.IntN(4) {
		m := txn.MicroOp{F: txn.Read, Key: history.Int(oldest + rng.Int64N(keys))}
		if !slices.Contains(reads, m) {
			reads = append(reads, m)
		}
		if rng.IntN(3) > 0 && !c.owner.ReadOnly {
			m.F, m.Value = txn.Write, history.Int(rng.Int64N(values))
		}
		t = append(t, m)
	}
	return append(t, reads...)
}

// playInternal runs each write as an insert or as an update. It leaves out of its result an insert
// whose key was taken and an update that found no row, since those wrote nothing.
func (c *client) playInternal(ctx context.Context, t txn.Txn) (done txn.Txn, err error) {
	table := c.prefix + "internal"
	for _, m := range t {
		key, _ := m.Key.Int()
		happened := true
		switch {
		case m.F == txn.Read:
			m.Value, err = c.readInteger(ctx, key, "SELECT val FROM %s WHERE id = %d", table, key)
		case c.rng.IntN(3) == 0:
			happened, err = c.insert(ctx, fmt.Sprintf("INSERT INTO %s (id, val) VALUES (%d, %s)", table, key, m.Value))
		default:
			happened, err = c.update(ctx, key, "UPDATE %s SET val = %s WHERE id = %d", table, m.Value, key)
		}
		if err != nil {
			return nil, err
		}
		if happened {
			done = append(done, m)
		}
	}
	return done, nil
}

// readInteger returns a key's value, or nil if it has no row.
func (c *client) readInteger(ctx context.Context, key int64, format string, args ...any) (history.Value, error) {
	cell, found, err := c.queryOne(ctx, key, format, args...)
	if err != nil || !found {
		return history.Value{}, err
	}
	return integer(cell)
}
