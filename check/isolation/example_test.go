package isolation_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/faultline/faultline/check/isolation"
	"github.com/faultline/faultline/history"
)

// Each transaction reads the key that the other writes: write skew.
func Example() {
	ctx := context.Background()
	h, err := history.Read(ctx, strings.NewReader(`
		{:type :invoke, :process 0, :value [[:r :x nil] [:append :y 1]]}
		{:type :invoke, :process 1, :value [[:r :y nil] [:append :x 2]]}
		{:type :ok,     :process 0, :value [[:r :x []] [:append :y 1]]}
		{:type :ok,     :process 1, :value [[:r :y []] [:append :x 2]]}`), history.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}

	checker := isolation.ListAppend(isolation.Options{Levels: []isolation.Level{isolation.Serializable}})
	result, err := checker.Check(ctx, h)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict, result.Anomalies[0].Type)
	for _, edge := range result.Anomalies[0].Edges {
		fmt.Println(edge.Evidence)
	}
	fmt.Println("not ruled out:", result.NotRuledOut)
	// Output:
	// invalid G2-item
	// #0 read [] at key :x, without the 2 that #1 appended.
	// #1 read [] at key :y, without the 1 that #0 appended.
	// not ruled out: [snapshot-isolation]
}
