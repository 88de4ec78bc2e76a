package cli_test

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/spf13/pflag"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cli"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/workload"
)

// A sequence is a database in this process, and its own client.
type sequence struct {
	atomic.Int64
	step int64
}

func (s *sequence) Generate(context.Context) (history.Value, error) {
	return history.Int(s.Add(s.step)), nil
}
func (s *sequence) Increase(_ context.Context, n int64) error {
	s.Add(n)
	return nil
}
func (s *sequence) Count(context.Context) (int64, error) { return s.Load(), nil }
func (s *sequence) Close() error                         { return nil }

func Example() {
	var step int64
	system := cli.System{
		Name:  "sequence",
		Flags: func(f *pflag.FlagSet) { f.Int64Var(&step, "step", 1, "the gap between IDs") },
		Build: func(opts cli.Options) (cli.Suite, error) {
			db := &sequence{step: step}
			open := func(context.Context, *faultline.Client) (*sequence, error) { return db, nil }
			return cli.Suite{Workloads: workload.All(open, opts.Workloads)}, nil
		},
	}

	// A program would now call cli.Main(system), and --workload would take these:
	suite, _ := system.Build(cli.Options{})
	for _, w := range suite.Workloads {
		fmt.Println(w.Name)
	}
	// Output:
	// unique-ids
	// counter
}
