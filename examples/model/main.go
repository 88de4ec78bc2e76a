// Model checks a history against a model of its own: a stack.
//
//	go run ./examples/model examples/model/testdata/broken.edn
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"slices"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/check/linear"
	"github.com/faultline/faultline/history"
)

// A call is a push of an item, or a pop that returned one. A pop of an empty stack returns nil.
type call struct {
	pop, unknown bool
	item         history.Value
}

var stack = linear.Model[[]history.Value, call]{
	Parse: func(op *history.Op) (call, error) {
		switch op.F {
		case "push":
			return call{item: op.Input}, nil
		case "pop":
			return call{pop: true, unknown: op.Outcome == history.Info, item: op.Output}, nil
		}
		return call{}, fmt.Errorf("a stack cannot %q", op.F)
	},
	Step: func(items []history.Value, c call) ([]history.Value, bool) {
		switch top := len(items) - 1; {
		case !c.pop:
			return append(slices.Clip(items), c.item), true // Clip leaves the old state as it was
		case top < 0:
			return items, c.unknown || c.item.IsZero()
		default:
			return items[:top], c.unknown || c.item == items[top]
		}
	},
	Equal: slices.Equal[[]history.Value],
}

func checkFile(ctx context.Context, path string, out io.Writer) (check.Verdict, error) {
	file, err := os.Open(path)
	if err != nil {
		return check.Unknown, err
	}
	defer file.Close()
	h, err := history.Read(ctx, file, history.ReadOptions{})
	if err != nil {
		return check.Unknown, err
	}
	result, err := linear.New(stack, linear.Options{}).Check(ctx, h)
	if err != nil {
		return check.Unknown, err
	}
	fmt.Fprintf(out, "%v: %s\n", result.Verdict, result.Summary)
	for _, anomaly := range result.Anomalies {
		fmt.Fprintln(out, anomaly)
	}
	return result.Verdict, nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give the path of a history")
	}
	if verdict, err := checkFile(context.Background(), os.Args[1], os.Stdout); err != nil {
		log.Fatal(err)
	} else if verdict != check.Valid {
		os.Exit(1)
	}
}
