package linear_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/faultline/faultline/check/linear"
	"github.com/faultline/faultline/history"
)

func read(text string) *history.History {
	h, err := history.Read(context.Background(), strings.NewReader(text), history.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	return h
}

func Example() {
	h := read(`
		{:process 0, :type :invoke, :f :write, :value 1} {:process 0, :type :ok, :f :write, :value 1}
		{:process 0, :type :invoke, :f :write, :value 2} {:process 0, :type :ok, :f :write, :value 2}
		{:process 1, :type :invoke, :f :read}            {:process 1, :type :ok, :f :read, :value 1}`)

	checker := linear.Register(history.Value{}, linear.Options{ThenSequential: true})
	result, err := checker.Check(context.Background(), h)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Summary)
	fmt.Println(result.Anomalies[0].Summary)
	// Output:
	// not linearizable, but sequentially consistent
	// #4 read 1, but #2 had already written 2, which is newer.
}

func ExampleNew() {
	type call struct {
		push, unknown bool
		item          history.Value
	}
	stack := linear.Model[[]history.Value, call]{
		Parse: func(op *history.Op) (call, error) {
			switch op.F {
			case "push":
				return call{push: true, item: op.Input}, nil
			case "pop":
				return call{item: op.Output, unknown: op.Outcome == history.Info}, nil
			}
			return call{}, fmt.Errorf("a stack cannot %q", op.F)
		},
		Step: func(items []history.Value, c call) ([]history.Value, bool) {
			if c.push {
				return append(slices.Clip(items), c.item), true
			}
			if len(items) == 0 {
				return items, c.item.IsZero()
			}
			top := len(items) - 1
			return items[:top], c.unknown || items[top] == c.item
		},
		Equal: slices.Equal[[]history.Value],
	}

	h := read(`
		{:process 0, :type :invoke, :f :push, :value 1} {:process 0, :type :ok, :f :push, :value 1}
		{:process 0, :type :invoke, :f :push, :value 2} {:process 0, :type :ok, :f :push, :value 2}
		{:process 1, :type :invoke, :f :pop}            {:process 1, :type :ok, :f :pop, :value 1}`)
	result, err := linear.New(stack, linear.Options{}).Check(context.Background(), h)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Verdict)
	for _, step := range result.Anomalies[0].Order {
		fmt.Printf("#%d leaves %s\n", step.Op, step.State)
	}
	for _, step := range result.Anomalies[0].Refused {
		fmt.Printf("#%d cannot come next: %s\n", step.Op, step.Reason)
	}
	// Output:
	// invalid
	// #0 leaves [1]
	// #2 leaves [1 2]
	// #4 cannot come next: it is not possible in state [1 2]
}
