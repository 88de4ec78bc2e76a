package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/fault"
	"github.com/faultline/faultline/internal/model"
	"github.com/faultline/faultline/internal/supervisor"
	"github.com/faultline/faultline/txn"
)

// runCommand has a subcommand for each system, and is itself the first system's.
func runCommand(systems []System) *cobra.Command {
	run := systemCommand(systems[0])
	run.Use, run.Short = "run [SYSTEM | FILE.yaml]", "Start a cluster, run clients under faults, and check what they saw"
	run.Long = fmt.Sprintf("%s.\nThe system is %s by default, and the flags below are its.", run.Short, systems[0].Name)
	run.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		_, err := choose("system", args[0], systems, func(s System) string { return s.Name })
		return cmp.Or(err, fmt.Errorf("write the system's name as %s", strings.ToLower(args[0])))
	}
	for _, system := range systems {
		run.AddCommand(systemCommand(system))
	}
	return run
}

func systemCommand(system System) *cobra.Command {
	r := &runFlags{system: system}
	cmd := &cobra.Command{
		Use: system.Name, Short: system.Summary, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			test, err := r.test(cmd.Flags())
			if err != nil {
				return err
			}
			return supervised(supervisor.Options{Scratch: true, Cluster: test.System != nil}, func(ctx context.Context) int {
				return r.print(r.run(ctx, test, cmd.Flags()))
			})
		},
	}
	r.declare(cmd.Flags())
	// Only the help needs the names, and building a system may take a moment.
	usage := cmd.UsageFunc()
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		if suite, err := system.Build(r.options); err == nil {
			cmd.Flag("workload").Usage += ": " + strings.Join(workloadNames(suite), ", ") + " (default: the first)"
			cmd.Flag("nemesis").Usage += ": none, " + strings.Join(faultNames(r.faults(suite)), ", ") + " (default: partition for a cluster, and kill for one server)"
		}
		return usage(cmd)
	})
	return cmd
}

type runFlags struct {
	judgeFlags
	system System
	// base has the settings that flags can fill in directly.
	base                  faultline.Test
	workload, concurrency string
	schedule              string
	nemesis               []string
	partition             fault.PartitionOptions
	kill                  fault.KillOptions
	disk                  diskFlags
	net                   netFlags
	options               Options
}

func (r *runFlags) declare(f *pflag.FlagSet) {
	t := &r.base
	t.TimeLimit, t.RequestTimeout, t.RecoveryTimeout = 15*time.Second, time.Second, 30*time.Second
	f.SortFlags = false
	f.StringVarP(&r.workload, "workload", "w", "", "what the clients do")
	f.StringSliceVar(&r.nemesis, "nemesis", nil, "the `faults` to inject, with commas between")
	if r.system.Flags != nil {
		r.system.Flags(f)
	}
	f.Var((*seconds)(&t.TimeLimit), "time-limit", "how long the clients run, such as 120 or 2m")
	f.Var((*seconds)(&t.FaultInterval), "nemesis-interval", "how long a fault lasts, and the calm before it (default: a tenth of the time limit, from 1.5s to 10s)")
	f.StringVar(&r.schedule, "nemesis-schedule", "", "rounds, or once: from 25% to 75% of the run (default: once for a failover, else rounds)")
	f.IntVar(&r.options.Nodes, "nodes", 0, "how many nodes (default 3 for a cluster)")
	f.StringVar(&r.concurrency, "concurrency", "4n", "how many clients: a `count`, or a count for each node, such as 2n")
	f.Float64Var(&t.Rate, "rate", 500, "operations a second over all clients, or 0 for no limit")
	f.Uint64Var(&t.Seed, "seed", 0, "fixes the fault plan and each client's choices, but not their interleaving (default random)")
	f.StringVar(&t.Store, "store", "store", "the `folder` that keeps runs")
	f.Var((*seconds)(&t.RequestTimeout), "request-timeout", "each request's deadline")
	f.Var((*seconds)(&t.RecoveryTimeout), "recovery-timeout", "how long the system may take to start, and to recover")
	f.IntSliceVar(&r.partition.OpenPorts, "open-ports", nil, "`ports` that a partition leaves open")
	f.BoolVar(&r.partition.CutClients, "cut-clients", false, "a partition also cuts clients off from the nodes that it isolates")
	f.StringVar(&r.kill.Process, "kill-process", "", "kill only the process of this `name`, not the whole node")
	r.disk.declare(f)
	r.net.declare(f)
	declareWorkloads(f, &r.options.Workloads)
	r.judgeFlags.declare(f)
	for name, value := range r.system.Defaults {
		flag := f.Lookup(name)
		if flag == nil || setDefault(flag, value) != nil {
			panic(fmt.Sprintf("cli: %s has a bad default for --%s", r.system.Name, name))
		}
		flag.DefValue = value
	}
}

// build returns the system's suite, and the chosen workload with the chosen checker.
func (r *runFlags) build() (suite Suite, w faultline.Workload, err error) {
	if _, err := txn.NewGenerator(r.options.Workloads.Txns); err != nil {
		return suite, w, err
	}
	r.options.Faults = nil
	for _, name := range r.nemesis {
		r.options.Faults = append(r.options.Faults, strings.ToLower(strings.TrimSpace(name)))
	}
	if suite, err = r.system.Build(r.options); err != nil {
		return suite, w, err
	}
	if len(suite.Workloads) == 0 {
		return suite, w, fmt.Errorf("%s has no workload", r.system.Name)
	}
	name := cmp.Or(r.workload, suite.Workloads[0].Name)
	if w, err = choose("workload", name, suite.Workloads, func(w faultline.Workload) string { return w.Name }); err != nil {
		return suite, w, err
	}
	if w.Err != nil {
		return suite, w, w.Err
	}
	if spec, ok := w.Checker.(model.Spec); ok {
		spec = spec.With(r.spec)
		w.Checker, err = spec, spec.Validate()
	} else if !reflect.ValueOf(r.spec).IsZero() {
		err = fmt.Errorf("the workload %s has a checker of its own, which takes no level or assumption", w.Name)
	}
	return suite, w, err
}

// test turns the flags into a test, or says which is wrong.
func (r *runFlags) test(flags *pflag.FlagSet) (faultline.Test, error) {
	t := r.base
	suite, w, err := r.build()
	if err != nil {
		return t, err
	}
	t.Name, t.System, t.Workload, t.Nodes = r.system.Name, suite.System, w, cmp.Or(r.options.Nodes, suite.Nodes)
	if t.System != nil {
		t.Nodes = cmp.Or(t.Nodes, 3)
	}
	if t.Faults, err = r.chooseFaults(suite, flags.Changed("nemesis")); err != nil {
		return t, err
	}
	if r.schedule = strings.ToLower(r.schedule); r.schedule != "rounds" && r.schedule != "once" && r.schedule != "" {
		return t, fmt.Errorf("--nemesis-schedule takes rounds or once, not %q", r.schedule)
	}
	for i := range t.Faults {
		t.Faults[i].Once = r.schedule == "once" || r.schedule == "" && t.Faults[i].Once
	}
	if err := refuseZeros(flags); err != nil {
		return t, err
	}
	count, perNode := strings.CutSuffix(strings.ToLower(r.concurrency), "n")
	n, err := strconv.ParseUint(count, 10, 31)
	if err != nil || n == 0 {
		return t, fmt.Errorf("--concurrency takes a count such as 10, or a count for each node such as 2n, not %q", r.concurrency)
	}
	if t.Concurrency = int(n); perNode {
		t.Concurrency *= max(t.Nodes, 1)
	}
	if t.Rate < 0 {
		return t, errors.New("--rate cannot be negative; 0 means no limit")
	}
	t.Rate = cmp.Or(t.Rate, faultline.Unlimited)
	return t, nil
}

// faults returns every fault that the suite can be asked for.
func (r *runFlags) faults(suite Suite) []faultline.Fault {
	if suite.System == nil {
		return nil
	}
	all := []faultline.Fault{fault.Partition(r.partition), fault.Kill(r.kill), fault.Pause()}
	for _, shape := range fault.Shapes() {
		opts := r.partition
		opts.Shape = shape
		all = append(all, fault.Partition(opts))
	}
	all = slices.DeleteFunc(slices.Concat(all, r.disk.faults(), r.net.faults()), func(f faultline.Fault) bool {
		return slices.Contains(faultNames(suite.Faults), f.Name)
	})
	return append(all, suite.Faults...)
}

func (r *runFlags) chooseFaults(suite Suite, given bool) (faults []faultline.Fault, err error) {
	offered := append([]faultline.Fault{{Name: "none"}}, r.faults(suite)...)
	if given && len(r.nemesis) == 0 {
		r.nemesis = []string{""}
	}
	for _, name := range r.nemesis {
		f, err := choose("fault", name, offered, func(f faultline.Fault) string { return f.Name })
		switch {
		case err != nil:
			return nil, err
		case f.Name == "none" && len(r.nemesis) > 1:
			return nil, errors.New("--nemesis none cannot go with another fault")
		case f.Name != "none" && !slices.Contains(faultNames(faults), f.Name):
			faults = append(faults, f)
		}
	}
	return faults, nil
}

func faultNames(faults []faultline.Fault) (names []string) {
	for _, f := range faults {
		names = append(names, f.Name)
	}
	return names
}

func workloadNames(suite Suite) (names []string) {
	for _, w := range suite.Workloads {
		names = append(names, w.Name)
	}
	return names
}
