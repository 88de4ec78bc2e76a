package workload

import (
	"context"
	"io"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/model"
)

// A SetClient adds to one set, which starts empty, and reads all of it.
type SetClient interface {
	Add(ctx context.Context, element int64) error
	// Elements returns the set, in any order.
	Elements(ctx context.Context) ([]history.Value, error)
	io.Closer
}

// SetOptions say what a set promises.
type SetOptions struct {
	// FreshReads holds every read, and not just the final ones, to what was acknowledged before it began.
	FreshReads bool
}

// Set returns the workload that adds unique numbers to a set, and reads it now and then, and again
// on every node at the end. It reports the elements that were lost, and those that should not be there.
func Set[C SetClient](open Opener[C], opts SetOptions) faultline.Workload {
	read := func(s *session[C], f string) bool {
		return s.do(f, history.Value{}, func(ctx context.Context) (history.Value, error) {
			elements, err := s.conn.Elements(ctx)
			return history.List(elements...), faultline.Definite(err)
		})
	}
	return faultline.Workload{
		Name: "set",
		Run: with(open, func(s *session[C]) {
			for s.Next() {
				// Reads grow rarer as the set grows, or the history would grow with the square of time.
				element := s.Unique()
				if s.Rand.Int64N(10+element/50) == 0 {
					read(s, "read")
				} else if !s.ReadOnly {
					s.do("add", history.Int(element), func(ctx context.Context) (history.Value, error) {
						return history.Int(element), s.conn.Add(ctx, element)
					})
				}
			}
		}),
		Final:   with(open, func(s *session[C]) { s.persist(func() bool { return read(s, "final-read") }) }),
		Checker: model.Spec{Model: "set", FreshReads: opts.FreshReads},
	}
}
