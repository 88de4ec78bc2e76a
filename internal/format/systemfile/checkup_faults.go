package systemfile

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cluster"
)

// faultChecks returns a check for all that the file can do to its running system. Those that change least come first.
func (s *system) faultChecks() (checks []Check) {
	add := func(name string, try func(context.Context, *cluster.Cluster) (string, error)) {
		checks = append(checks, Check{name, func(ctx context.Context, c *cluster.Cluster) (string, error) {
			seen, err := try(ctx, c)
			if _, isDoubt := errors.AsType[Doubt](err); err != nil && !isDoubt {
				return seen, err
			}
			if notReady := s.doOnEach(ctx, step{kind: "wait", probes: s.file.ready}, s.view(nil)); notReady != nil {
				return seen, fmt.Errorf("the system was not ready afterwards: %w", notReady)
			}
			return seen, err
		}})
	}
	for _, own := range s.file.ownFaults {
		add(own.name, func(ctx context.Context, c *cluster.Cluster) (string, error) { return s.checkOwnFault(ctx, c, own) })
	}
	for _, call := range s.file.maintenance {
		add(call.name, func(ctx context.Context, c *cluster.Cluster) (string, error) { return s.checkCall(ctx, c, call) })
	}
	if s.file.lead != nil {
		add("lead", s.checkLead)
	}
	if s.file.rebuild != nil {
		add("rebuild", func(ctx context.Context, c *cluster.Cluster) (string, error) {
			n, err := s.follower(ctx, c)
			if err != nil {
				return "", err
			}
			return n.Name + " was wiped, and came back", s.rebuild(ctx, c, n)
		})
	}
	for _, f := range s.memberFaults() {
		add(f.Name, func(ctx context.Context, c *cluster.Cluster) (string, error) {
			step, err := s.someStep(ctx, c, f)
			if err != nil {
				return "", err
			}
			effect, err := f.Inject(ctx, c, step)
			if err != nil {
				return "", err
			}
			return effect.Summary + "; and it was repaired", f.Repair(ctx, c, step)
		})
	}
	return checks
}

// someStep returns one of a fault's steps, with names in place of roles. Of a membership's, that is one which both adds and removes.
func (s *system) someStep(ctx context.Context, c *cluster.Cluster, f faultline.Fault) (faultline.Step, error) {
	steps, err := f.Plan(rand.New(rand.NewPCG(0, 0)), namesOf(c.Members()))
	if err != nil {
		return faultline.Step{}, err
	}
	step := steps[max(0, slices.IndexFunc(steps, func(step faultline.Step) bool { return step.Shape == "replace" }))]
	var names []string
	for _, name := range step.Nodes {
		named, err := s.named(ctx, c, name)
		if err != nil {
			return step, err
		}
		names = append(names, named...)
	}
	step.Nodes = names
	return step, nil
}

// named returns the nodes that a name or a role stands for.
func (s *system) named(ctx context.Context, c *cluster.Cluster, name string) ([]string, error) {
	if name == faultline.Spares {
		return namesOf(c.Spares), nil
	}
	if name != faultline.Leader && name != faultline.Followers {
		return []string{name}, nil
	}
	leader, err := s.awaitLeader(ctx, s.view(nil))
	if err != nil {
		return nil, err
	}
	if name == faultline.Leader {
		return []string{leader.Name}, nil
	}
	return slices.DeleteFunc(namesOf(c.Members()), func(name string) bool { return name == leader.Name }), nil
}

func namesOf(nodes []*cluster.Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}

// follower returns a member that is not known to lead.
func (s *system) follower(ctx context.Context, c *cluster.Cluster) (*cluster.Node, error) {
	names := namesOf(c.Members())
	if len(names) < 2 {
		return nil, Doubt{errors.New("it was not tried, since it needs 2 nodes")}
	}
	if s.file.leader != nil {
		var err error
		names, err = s.named(ctx, c, faultline.Followers)
		if err != nil {
			return nil, err
		}
	}
	return c.Node(names[len(names)-1]), nil
}

// checkOwnFault also asks confirm before the start and after the repair, since one that always passes shows nothing.
func (s *system) checkOwnFault(ctx context.Context, c *cluster.Cluster, own ownFault) (string, error) {
	f := s.ownFault(own)
	step, err := s.someStep(ctx, c, f)
	if err != nil {
		return "", err
	}
	confirms := func() bool { return own.confirm.try(ctx, s.aimedAt(ctx, c.Node(step.Nodes[0]), step.Args)) == nil }
	passedBefore := confirms()
	effect, err := f.Inject(ctx, c, step)
	if err != nil {
		return "", err
	}
	if err := f.Repair(ctx, c, step); err != nil {
		return "", err
	}
	switch {
	case passedBefore:
		return "", Doubt{own.confirm[0].Errorf("it passed before the fault had begun, so it may not show that the fault took effect")}
	case own.repair == nil:
		return effect.Summary + ": started and confirmed", nil
	case confirms():
		return "", Doubt{own.confirm[0].Errorf("it still passed after the repair, so that may not undo the fault")}
	case ctx.Err() != nil: // a probe that was cut short fails, whatever the repair did
		return "", own.confirm[0].Errorf("the time ran out before it had answered after the repair")
	}
	return effect.Summary + ": started, confirmed and repaired", nil
}

func (s *system) checkCall(ctx context.Context, c *cluster.Cluster, call maintenanceCall) (string, error) {
	name := c.Members()[0].Name
	if call.leaderOnly {
		name = faultline.Leader
	}
	names, err := s.named(ctx, c, name)
	if err != nil {
		return "", err
	}
	return "the call succeeded on " + names[0], s.act(ctx, call.steps, c.Node(names[0]), nil)
}

func (s *system) checkLead(ctx context.Context, c *cluster.Cluster) (string, error) {
	n, err := s.follower(ctx, c)
	if err != nil {
		return "", err
	}
	return n.Name + " was made the leader", s.lead(ctx, c, n)
}
