package inprocess

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/faultlinetest"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/workload"
)

// client has the methods of workload.GetSetClient.
type client struct{ *Store }

func (c client) Read(_ context.Context, key int64) (history.Value, error) {
	if value, ok := c.Get(key); ok {
		return history.Int(value), nil
	}
	return history.Value{}, nil
}

func (c client) Write(_ context.Context, key, value int64) error {
	c.Put(key, value)
	return nil
}

func (client) Close() error { return nil }

var bug = flag.Bool("bug", false, "switch on the store's bug, to see a test fail")

func TestLinearizable(t *testing.T) {
	store := &Store{KeepStale: *bug}
	open := func(context.Context, *faultline.Client) (client, error) { return client{store}, nil }
	faultlinetest.Run(t, faultline.Test{Workload: workload.GetSet(open), TimeLimit: time.Second})
}

func TestTheBugFailsWithItsWitness(t *testing.T) {
	cmd := exec.Command(os.Args[0], "-test.run=TestLinearizable", "-bug")
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	out, err := cmd.CombinedOutput()
	_, report, _ := strings.Cut(string(out), "Report: ")
	report, _, _ = strings.Cut(report, "\n")
	if _, lost := os.Stat(report); err == nil || lost != nil || !strings.Contains(string(out), "stale-read on key") {
		t.Errorf("%v, %v\n%s", err, lost, out)
	}
}
