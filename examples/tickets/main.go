// Tickets adds a database, a workload and a fault to Faultline, and so gets the whole command line.
//
//	go run ./examples/tickets run              # valid: the second copy survives
//	go run ./examples/tickets run --copies 1   # invalid: the numbers start again
package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"

	"github.com/spf13/pflag"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/check/linear"
	"github.com/faultline/faultline/cli"
	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/history"
)

const port = 7000

func system(copies int) *faultline.System {
	return &faultline.System{
		Name: "tickets",
		Start: func(ctx context.Context, c *cluster.Cluster) error {
			n := c.Nodes[0]
			args := cli.ServerArgs("tickets", n.Addr(port)) // for a program of its own, this is its command
			for i := range copies {
				args = append(args, fmt.Sprint("copy", i))
			}
			return n.Start(ctx, cluster.Process{Name: "tickets", Args: args})
		},
		Ready: func(ctx context.Context, n *cluster.Node) error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.Addr(port))
			if err != nil {
				return err
			}
			return conn.Close()
		},
	}
}

// takeTickets is the workload: a loop for each client, and a checker for the history.
var takeTickets = faultline.Workload{
	Name: "take",
	Run: func(_ context.Context, c *faultline.Client) error {
		for c.Next() {
			c.Do("take", history.Value{}, func(ctx context.Context) (history.Value, error) { return take(ctx, c.Node) })
		}
		return nil
	},
	// Each number must be above the last. There can be gaps, so a take of unknown outcome changes nothing.
	Checker: linear.New(linear.Model[int64, int64]{
		Parse: func(op *history.Op) (int64, error) {
			n, _ := op.Output.Int()
			return n, nil
		},
		Step:     func(last, n int64) (int64, bool) { return max(last, n), n == 0 || n > last },
		ReadOnly: func(n int64) bool { return n == 0 },
		Explain:  func(last, _ int64) string { return fmt.Sprint(last, " was taken already") },
	}, linear.Options{}),
}

// take marks no error as faultline.Definite, so each is of unknown outcome. That is always safe.
func take(ctx context.Context, n *cluster.Node) (history.Value, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+n.Addr(port)+"/take", nil)
	if err != nil {
		return history.Value{}, err
	}
	response, err := client.Do(request)
	if err != nil {
		return history.Value{}, err
	}
	defer response.Body.Close()
	var number int64
	_, err = fmt.Fscan(response.Body, &number)
	return history.Int(number), err
}

var client = &http.Client{Transport: &http.Transport{}} // with no proxy

// damageFile is the fault: the steps that it can take, how to take one, and its repair.
var damageFile = faultline.Fault{
	Name: "damage-file",
	Plan: func(_ *rand.Rand, nodes []string) ([]faultline.Step, error) {
		return []faultline.Step{{Nodes: nodes[:1]}}, nil
	},
	Inject: func(ctx context.Context, c *cluster.Cluster, step faultline.Step) (faultline.Effect, error) {
		n := c.Node(step.Nodes[0])
		if err := n.Kill(ctx, ""); err != nil {
			return faultline.Effect{}, err
		}
		return faultline.Effect{Summary: n.Name + " killed, and its first copy damaged"}, n.WriteFile(ctx, "copy0", []byte("junk"))
	},
	Repair: func(ctx context.Context, c *cluster.Cluster, step faultline.Step) error {
		return c.Node(step.Nodes[0]).Restart(ctx)
	},
}

func main() {
	var copies int
	cli.Main(cli.System{
		Name:    "tickets",
		Summary: "Test a server that hands out rising numbers",
		Flags:   func(f *pflag.FlagSet) { f.IntVar(&copies, "copies", 2, "how many files hold the last number") },
		Serve:   serve,
		Build: func(opts cli.Options) (cli.Suite, error) {
			if opts.Nodes > 1 {
				return cli.Suite{}, fmt.Errorf("tickets is one server, not %d", opts.Nodes)
			}
			return cli.Suite{
				System: system(copies), Nodes: 1,
				Workloads: []faultline.Workload{takeTickets},
				Faults:    []faultline.Fault{damageFile}, DefaultFaults: []string{damageFile.Name},
			}, nil
		},
	})
}
