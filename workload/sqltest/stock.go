package sqltest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/txn"
)

// These methods are the client interfaces of the stock workloads.

func (c *client) Txn(ctx context.Context, t txn.Txn) (txn.Txn, error) {
	done := slices.Clone(t)
	return done, c.transact(ctx, func() (err error) {
		for i := 0; i < len(t) && err == nil; i++ {
			key, _ := t[i].Key.Int()
			if value, _ := t[i].Value.Int(); t[i].F == txn.Read {
				done[i].Value, err = c.read(ctx, key)
			} else {
				err = c.write(ctx, key, value)
			}
		}
		return err
	})
}

func (c *client) Read(ctx context.Context, key int64) (history.Value, error) {
	done, err := c.Txn(ctx, txn.Txn{{F: txn.Read, Key: history.Int(key)}})
	return done[0].Value, err
}

func (c *client) Write(ctx context.Context, key, value int64) error {
	return c.transact(ctx, func() error { return c.write(ctx, key, value) })
}

func (c *client) CompareAndSet(ctx context.Context, key, expected, value int64) (swapped bool, err error) {
	s := c.shardOf(key)
	err = c.transact(ctx, func() (err error) {
		where := c.where(s, s.table, key)
		if c.Indirection {
			fresh := c.owner.Unique()
			row, err := c.lock(ctx, c.pick(c.upserts), s, key, fresh)
			if err != nil || row == fresh {
				return cmp.Or(err, noRow(key)) // which rolls back the lookup row that was just made
			}
			where = fmt.Sprint("id = ", row)
		}
		swapped, err = c.update(ctx, key, "UPDATE %s SET val = %s WHERE %s AND val = %s", s.table, s.literal(value), where, s.literal(expected))
		return err
	})
	return swapped, err
}

func (c *client) Add(ctx context.Context, element int64) error {
	return c.transact(ctx, func() error {
		_, err := c.exec(ctx, "INSERT INTO %selements (id) VALUES (%d)", c.prefix, element)
		return err
	})
}

func (c *client) Elements(ctx context.Context) (elements []history.Value, err error) {
	err = c.transact(ctx, func() error {
		rows, err := c.query(ctx, "SELECT id FROM %selements", c.prefix)
		elements = make([]history.Value, len(rows))
		for i := 0; i < len(rows) && err == nil; i++ {
			elements[i], err = integer(rows[i][0])
		}
		return err
	})
	return elements, err
}
