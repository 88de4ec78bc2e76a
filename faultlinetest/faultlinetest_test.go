package faultlinetest_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/check/linear"
	"github.com/faultline/faultline/cli"
	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/fault"
	"github.com/faultline/faultline/faultlinetest"
	"github.com/faultline/faultline/history"
)

func TestMain(m *testing.M) {
	faultlinetest.Main(m, cli.System{Name: "idle", Serve: func([]string) error {
		time.Sleep(time.Hour)
		return nil
	}})
}

func TestAPassWithASystemLeavesNothing(t *testing.T) {
	start := func(ctx context.Context, c *cluster.Cluster) error {
		return c.Nodes[0].Start(ctx, cluster.Process{Name: "server", Args: cli.ServerArgs("idle")})
	}
	var r *faultline.Result
	t.Run("inner", func(t *testing.T) {
		r = faultlinetest.Run(t, faultline.Test{
			System: &faultline.System{Start: start}, Nodes: 1, Workload: uniqueIDs(),
			Faults: []faultline.Fault{fault.Pause()}, TimeLimit: 2 * time.Second,
		})
	})
	if _, err := os.Stat(r.Dir); !errors.Is(err, fs.ErrNotExist) || !r.Faults[0].Confirmed || len(r.Crashes) > 0 || strings.HasPrefix(r.Dir, os.TempDir()) {
		t.Errorf("%s is left (%v), or is where a failure would not be; the faults are %+v", r.Dir, err, r.Faults)
	}
}

// A failing test keeps its message.
type failing struct {
	testing.TB
	message chan string
}

func (f failing) Fatal(args ...any) {
	f.message <- fmt.Sprint(args...)
	runtime.Goexit()
}

func TestOnlyValidPasses(t *testing.T) {
	idle := uniqueIDs()
	idle.Run = func(context.Context, *faultline.Client) error { return nil }
	for want, w := range map[string]faultline.Workload{"unknown  unique-ids: the history has no operations": idle, "the test cannot be run": {}} {
		f := failing{t, make(chan string, 2)}
		go func() {
			faultlinetest.Run(f, faultline.Test{Workload: w})
			f.message <- "it passed"
		}()
		if got := <-f.message; !strings.HasPrefix(got, want) {
			t.Errorf("want %q, got %s", want, got)
		}
	}
}

func TestAWorkloadWithKeys(t *testing.T) {
	var registers [2]atomic.Int64
	r := faultlinetest.Run(t, faultline.Test{Concurrency: 1, TimeLimit: time.Minute, Workload: faultline.Workload{
		Checker: linear.Register(history.Int(0), linear.Options{}),
		Run: func(_ context.Context, c *faultline.Client) error {
			for i := range int64(8) {
				key, value := history.Int(i%2), history.Int(i+1)
				c.DoKey("read", key, history.Value{}, func(context.Context) (history.Value, error) { return history.Int(registers[i%2].Load()), nil })
				c.DoKey("write", key, value, func(context.Context) (history.Value, error) {
					registers[i%2].Store(i + 1)
					return value, nil
				})
			}
			return nil
		},
	}})
	if r.Counts["keys"] != 2 || r.Seed == 0 {
		t.Errorf("%+v", r)
	}
}
