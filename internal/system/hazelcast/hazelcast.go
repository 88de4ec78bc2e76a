// Package hazelcast tests Hazelcast's CP subsystem and its AP structures, on real members. Only its
// Java client has the locks, so that runs as a process, from the source that is embedded here.
package hazelcast

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cli"
	"github.com/faultline/faultline/workload"
)

const name = "hazelcast"

type flags struct {
	jar    string
	unsafe bool
}

// System returns Hazelcast, for the command line.
func System() cli.System {
	var s flags
	return cli.System{
		Name:    name,
		Summary: "Test Hazelcast " + version + ": its CP subsystem, and its maps, queues and IDs",
		Flags: func(f *pflag.FlagSet) {
			f.StringVar(&s.jar, "jar", "", "the server's jar `file` (default: the one in the local Maven repository)")
			f.BoolVar(&s.unsafe, "unsafe-mode", false, "turn the CP subsystem off, so that the CP workloads run without Raft")
		},
		// A member gives up on a silent one after 5 s, and a fault must outlast that.
		Defaults: map[string]string{
			"time-limit": "60s", "nemesis-interval": "10s", "concurrency": "2n", "rate": "100",
			"request-timeout": "5s", "recovery-timeout": "2m",
		},
		Build: s.build,
	}
}

func (s *flags) build(opts cli.Options) (cli.Suite, error) {
	if o := opts.Workloads; o.Lock.AcquireLimit > 1 || o.Lock.Fencing {
		return cli.Suite{}, errors.New("each of hazelcast's lock workloads has its own limit and fencing, so it takes no --acquire-limit or --fencing")
	}
	jar, missing := findJar(s.jar)
	m := &members{jar: jar}
	client := workload.ClientProcess{Command: m.clientCommand, Ports: []int{port}}
	cp, ap := cpWorkloads(opts.Workloads), apWorkloads(opts.Workloads)
	suite := cli.Suite{
		System: &faultline.System{Name: name, Start: m.start, Ready: ready},
		Nodes:  5,
		Groups: map[string][]string{"cp-semaphore": {"semaphore"}, "lock-no-quorum": {"lock"}},

		DefaultFaults: []string{"partition-ring"}, ScenarioFaults: []string{"partition", "pause"},
	}
	for _, w := range cp {
		suite.Groups["all-cp"] = append(suite.Groups["all-cp"], w.Name)
	}
	suite.Groups["promised"] = suite.Groups["all-cp"] // the other structures may lose data in a partition, as the manual says
	m.cp = !s.unsafe && slices.Contains(suite.Groups["all-cp"], cmp.Or(opts.Workload, cp[0].Name))
	switch nodes := cmp.Or(opts.Nodes, suite.Nodes); {
	case !m.cp:
		suite.DefaultFaults = []string{"partition-halves"} // a ring seldom gives two sides that both take writes
	case nodes < 3:
		return suite, fmt.Errorf("the CP subsystem needs at least 3 nodes, not %d", nodes)
	case nodes == 3:
		suite.DefaultFaults = []string{"partition"}
	}
	if m.cp {
		suite.Faults = []faultline.Fault{{Name: "kill", Err: errNoPersistence}, {Name: "power-loss", Err: errNoPersistence}}
		// The manual promises linearizability through failures of the network, and that a call which is resent runs once.
		suite.System.Survives = []string{"hold", "pause-all"}
		suite.Tunables = []faultline.Tunable{{Flag: "nodes", Values: []string{"3"}, Summary: "the members"}}
	}
	for _, w := range slices.Concat(cp, ap) {
		w.Err = missing
		suite.Workloads, m.workloads = append(suite.Workloads, client.Attach(w)), append(m.workloads, w.Name)
	}
	return suite, nil
}

var errNoPersistence = errors.New("this edition keeps the CP subsystem in memory, so a killed member can never rejoin it; use partition or pause")

func named(name string, w faultline.Workload) faultline.Workload {
	w.Name = name
	return w
}

// cpWorkloads, like the rest, need no opener, since the client process serves them.
func cpWorkloads(opts workload.Options) []faultline.Workload {
	lock := func(limit int, fencing bool) faultline.Workload {
		return workload.Lock[workload.LockClient](nil, workload.LockOptions{AcquireLimit: limit, Fencing: fencing, Hold: opts.Lock.Hold})
	}
	return []faultline.Workload{
		named("non-reentrant-cp-lock", lock(1, false)),
		named("reentrant-cp-lock", lock(2, false)),
		named("non-reentrant-fenced-lock", lock(1, true)),
		named("reentrant-fenced-lock", lock(2, true)),
		workload.Semaphore[workload.SemaphoreClient](nil, opts.Semaphore),
		named("cp-id-gen-long", workload.UniqueIDs[workload.IDClient](nil)),
		named("cp-cas-long", workload.Register[workload.RegisterClient](nil)),
		named("cp-cas-reference", workload.Register[workload.RegisterClient](nil)),
	}
}

// apWorkloads run with the CP subsystem off.
func apWorkloads(opts workload.Options) []faultline.Workload {
	return []faultline.Workload{
		named("map", workload.Set[workload.SetClient](nil, opts.Set)),
		named("crdt-map", workload.Set[workload.SetClient](nil, opts.Set)),
		workload.Queue[workload.QueueClient](nil, workload.QueueOptions{AllowDuplicates: true}), // it delivers at least once
		workload.Lock[workload.LockClient](nil, opts.Lock),
		named("atomic-long-ids", workload.UniqueIDs[workload.IDClient](nil)),
		named("atomic-ref-ids", workload.UniqueIDs[workload.IDClient](nil)),
		named("id-gen-ids", workload.UniqueIDs[workload.IDClient](nil)),
	}
}
