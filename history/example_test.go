package history_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/faultline/faultline/history"
)

func ExampleRead() {
	file := strings.NewReader(`
		{:type :invoke, :process 0, :f :write, :value 3}
		{:type :invoke, :process 1, :f :read, :value nil}
		{:type :ok, :process 1, :f :read, :value 3}`)
	h, err := history.Read(context.Background(), file, history.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, op := range h.Ops {
		fmt.Println(op.F, op.Input, op.Outcome, op.Output)
	}
	// Output:
	// write 3 info nil
	// read nil ok 3
}
