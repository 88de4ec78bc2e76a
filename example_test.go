package faultline_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/check/linear"
	"github.com/faultline/faultline/history"
)

// This tests a store in the same process, so it needs no System.
func ExampleRun() {
	store, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(store)

	var register atomic.Int64
	loop := func(_ context.Context, c *faultline.Client) error {
		for c.Next() {
			n := c.Unique()
			c.Do("write", history.Int(n), func(context.Context) (history.Value, error) {
				register.Store(n)
				return history.Int(n), nil
			})
			c.Do("read", history.Value{}, func(context.Context) (history.Value, error) {
				return history.Int(register.Load()), nil
			})
		}
		return nil
	}
	result, err := faultline.Run(context.Background(), faultline.Test{
		Workload:  faultline.Workload{Name: "atomic", Run: loop, Checker: linear.Register(history.Int(0), linear.Options{})},
		TimeLimit: 500 * time.Millisecond,
		Store:     store,
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Verdict)
	// Output: valid
}
