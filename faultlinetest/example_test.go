package faultlinetest_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/faultlinetest"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/workload"
)

// ids is the store under test, and its own client.
type ids struct{ last atomic.Int64 }

func (s *ids) Generate(context.Context) (history.Value, error) {
	return history.Int(s.last.Add(1)), nil
}
func (s *ids) Close() error { return nil }

func uniqueIDs() faultline.Workload {
	store := new(ids)
	return workload.UniqueIDs(func(context.Context, *faultline.Client) (*ids, error) { return store, nil })
}

func ExampleRun() {
	// In a test, t is its own. An example has none, so it borrows a benchmark's.
	testing.Benchmark(func(t *testing.B) {
		result := faultlinetest.Run(t, faultline.Test{Workload: uniqueIDs(), TimeLimit: time.Second})
		fmt.Println(result.Verdict)
	})
	// Output: valid
}
