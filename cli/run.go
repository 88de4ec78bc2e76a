package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// runCommand has a subcommand for each system, and is itself the first system's.
func runCommand(systems []System) *cobra.Command {
	run := systemCommand(systems[0])
	run.Use, run.Short = "run [SYSTEM | FILE.yaml]", "Start a cluster, run clients under faults, and check what they saw"
	run.Long = fmt.Sprintf("%s.\nThe system is %s by default, and the flags below are its.", run.Short, systems[0].Name)
	run.Args = refuseOtherSystems(systems)
	for _, system := range systems {
		run.AddCommand(systemCommand(system))
	}
	return run
}

// refuseOtherSystems is for a command whose subcommands have taken every system's name.
func refuseOtherSystems(systems []System) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		_, err := chooseSystem(args[0], systems)
		return cmp.Or(err, fmt.Errorf("write the system's name as %s", strings.ToLower(args[0])))
	}
}

func chooseSystem(name string, systems []System) (System, error) {
	return choose("system", name, systems, func(s System) string { return s.Name })
}

func systemCommand(system System) *cobra.Command {
	s := newSweep(system)
	cmd := &cobra.Command{
		Use: system.Name, Short: system.Summary, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return s.start() },
	}
	addFlags(cmd, s.flags, s.sweepFlags)
	// Only the help needs the names, and building a system may take a moment.
	usage := cmd.UsageFunc()
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		if suite, err := system.Build(s.options); err == nil {
			names := append(workloadNames(suite), slices.Sorted(maps.Keys(suite.Groups))...)
			cmd.Flag("workload").Usage += ": " + strings.Join(names, ", ") + " (default: the first)"
			cmd.Flag("nemesis").Usage += fmt.Sprintf(": none, all, %s (default: %s)",
				strings.Join(faultNames(s.faults(suite)), ", "), strings.Join(s.defaultFaults(suite), ","))
		}
		return usage(cmd)
	})
	return cmd
}

func newFlagSet() *pflag.FlagSet {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.SortFlags = false
	return f
}

func addFlags(cmd *cobra.Command, sets ...*pflag.FlagSet) {
	cmd.Flags().SortFlags = false
	for _, f := range sets {
		cmd.Flags().AddFlagSet(f)
	}
}

func workloadNames(suite Suite) (names []string) {
	for _, w := range suite.Workloads {
		names = append(names, w.Name)
	}
	return names
}
