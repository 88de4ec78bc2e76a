package txn_test

import (
	"fmt"
	"log"
	"math/rand/v2"
	"slices"

	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/txn"
)

func Example() {
	t, err := txn.Parse(`[[:r :x nil] [:w :x 2] [:append :y 3] [:r :y nil]]`)
	if err != nil {
		log.Fatal(err)
	}
	before := txn.State{history.Keyword("x"): history.Int(1)}
	after, done := before.Run(t)
	fmt.Println(done[0])
	fmt.Println(done[0].ExternalReads())
	fmt.Println(after[history.Keyword("y")])
	// Output:
	// [[:r :x 1] [:w :x 2] [:append :y 3] [:r :y [3]]]
	// map[:x:1]
	// [3]
}

func ExampleGenerator() {
	g, err := txn.NewGenerator(txn.GeneratorOptions{Model: txn.RWRegister, KeyCount: 3})
	if err != nil {
		log.Fatal(err)
	}
	rng := rand.New(rand.NewPCG(1, 0))
	for range 3 {
		fmt.Println(g.Next(rng))
	}
	// Output:
	// [[:r 0 nil] [:r 0 nil] [:r 1 nil] [:w 0 1]]
	// [[:r 0 nil]]
	// [[:w 0 2]]
}

// Under snapshot isolation, two transactions can each miss the other's write.
func ExampleSimulator_Run() {
	x, y, on, off := history.Keyword("x"), history.Keyword("y"), history.Keyword("on"), history.Keyword("off")
	sim := txn.Simulator{Isolation: txn.SnapshotIsolation, Initial: txn.State{x: on, y: on}, Concurrency: 2, Seed: 1}
	events, err := sim.Run(slices.Values([]txn.Txn{
		{{F: txn.Read, Key: x}, {F: txn.Write, Key: y, Value: off}},
		{{F: txn.Read, Key: y}, {F: txn.Write, Key: x, Value: off}},
	}))
	if err != nil {
		log.Fatal(err)
	}
	for e := range events {
		fmt.Println(e.Process, e.Type, e.Value)
	}
	// Output:
	// 0 invoke [[:r :x nil] [:w :y :off]]
	// 1 invoke [[:r :y nil] [:w :x :off]]
	// 1 ok [[:r :y :on] [:w :x :off]]
	// 0 ok [[:r :x :on] [:w :y :off]]
}
