package workload_test

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/workload"
)

// wrapping is a [workload.IDClient] whose IDs have only four bits.
type wrapping struct{ last *atomic.Int64 }

func (w wrapping) Generate(context.Context) (history.Value, error) {
	return history.Int(w.last.Add(1) % 16), nil
}

func (wrapping) Close() error { return nil }

func Example() {
	store, err := os.MkdirTemp("", "store")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(store)

	var last atomic.Int64
	open := func(context.Context, *faultline.Client) (wrapping, error) { return wrapping{&last}, nil }
	result, err := faultline.Run(context.Background(), faultline.Test{Workload: workload.UniqueIDs(open), TimeLimit: time.Second, Store: store})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Verdict, result.Anomalies[0].Type)
	// Output: invalid duplicated
}
