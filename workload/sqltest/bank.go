package sqltest

import (
	"context"
	"fmt"
	"strings"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/model"
)

const accounts, openingBalance, maxAmount = 8, 25, 5

func accountTable(ctx context.Context, c *client) error {
	if err := c.create(ctx, "accounts", "id INTEGER NOT NULL PRIMARY KEY, balance INTEGER NOT NULL"); err != nil {
		return err
	}
	var rows []string
	for id := range accounts {
		rows = append(rows, fmt.Sprintf("(%d, %d)", id, openingBalance))
	}
	_, err := c.exec(ctx, "INSERT INTO %saccounts (id, balance) VALUES %s", c.prefix, strings.Join(rows, ", "))
	return err
}

// bank is the workload that moves money among accounts, and checks that each read finds it all.
func (s *suite) bank() faultline.Workload {
	return faultline.Workload{
		Name:    "bank",
		Checker: model.Spec{Model: "bank", Total: new(int64(accounts * openingBalance))},
		Run: s.loop(func(c *client) {
			rng := c.owner.Rand
			if c.owner.ReadOnly || rng.IntN(2) == 0 {
				c.audit()
				return
			}
			from := rng.Int64N(accounts)
			c.transfer(from, (from+1+rng.Int64N(accounts-1))%accounts, 1+rng.Int64N(maxAmount))
		}),
	}
}

func (c *client) balance(ctx context.Context, id int64) (history.Value, error) {
	return c.readInteger(ctx, id, "SELECT balance FROM %saccounts WHERE id = %d", c.prefix, id)
}

// transfer works out the new balances itself, so that a lost update changes the total.
func (c *client) transfer(from, to, amount int64) {
	input, _ := history.ValueOf(map[string]int64{"from": from, "to": to, "amount": amount}) // integers cannot fail
	move := func(ctx context.Context, id, change int64) error {
		value, err := c.balance(ctx, id)
		switch balance, exists := value.Int(); {
		case err != nil:
			return err
		case !exists:
			return anomaly("missing-account", "account %d has no row", id)
		case balance+change < 0:
			return abort("insufficient-funds", "account %d holds only %d", id, balance)
		default:
			return c.updateOne(ctx, id, "UPDATE %saccounts SET balance = %d WHERE id = %d", c.prefix, balance+change, id)
		}
	}
	c.owner.Do("transfer", input, func(ctx context.Context) (history.Value, error) {
		return input, c.transact(ctx, func() error {
			if err := move(ctx, from, -amount); err != nil {
				return err
			}
			return move(ctx, to, amount)
		})
	})
}

// audit reads the accounts one statement at a time, so that they agree only if they share a snapshot.
func (c *client) audit() {
	c.owner.Do("read", history.Value{}, func(ctx context.Context) (history.Value, error) {
		balances := map[int64]history.Value{}
		err := c.transact(ctx, func() (err error) {
			for id := int64(0); id < accounts && err == nil; id++ {
				balances[id], err = c.balance(ctx, id)
			}
			return err
		})
		if err != nil {
			return history.Value{}, faultline.Definite(err)
		}
		return history.ValueOf(balances)
	})
}
