package workload

import (
	"context"
	"io"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/model"
)

// A CounterClient uses one counter, which starts at 0.
type CounterClient interface {
	// Increase adds an amount, which is above 0.
	Increase(ctx context.Context, amount int64) error
	Count(ctx context.Context) (int64, error)
	io.Closer
}

// Counter returns the workload that adds to a counter and reads it. It checks that each read counts
// every add that was acknowledged, and no more than were attempted.
func Counter[C CounterClient](open Opener[C]) faultline.Workload {
	read := func(s *session[C]) bool {
		return s.do("read", history.Value{}, func(ctx context.Context) (history.Value, error) {
			total, err := s.conn.Count(ctx)
			return history.Int(total), faultline.Definite(err)
		})
	}
	return faultline.Workload{
		Name: "counter",
		Run: with(open, func(s *session[C]) {
			for s.Next() {
				if s.onlyReads() || s.Rand.IntN(4) == 0 {
					read(s)
					continue
				}
				amount := 1 + s.Rand.Int64N(5)
				s.do("add", history.Int(amount), func(ctx context.Context) (history.Value, error) {
					return history.Int(amount), s.conn.Increase(ctx, amount)
				})
			}
		}),
		Final:   with(open, func(s *session[C]) { s.persist(func() bool { return read(s) }) }),
		Checker: model.Spec{Model: "counter"},
	}
}
