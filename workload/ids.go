package workload

import (
	"context"
	"io"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/model"
)

// An IDClient asks for unique IDs.
type IDClient interface {
	// Generate returns a new ID, which can be any value but nil.
	Generate(ctx context.Context) (history.Value, error)
	io.Closer
}

// UniqueIDs returns the workload that generates IDs, and checks that no two are the same.
func UniqueIDs[C IDClient](open Opener[C]) faultline.Workload {
	return faultline.Workload{
		Name: "unique-ids",
		Run: with(open, func(s *session[C]) {
			for s.nextWrite() {
				s.do("generate", history.Value{}, func(ctx context.Context) (history.Value, error) { return s.conn.Generate(ctx) })
			}
		}),
		Checker: model.Spec{Model: "unique-ids"},
	}
}
