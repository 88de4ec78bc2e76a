package systemfile

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/internal/support/poll"
	"github.com/faultline/faultline/internal/support/progress"
)

// A Check tries one part of a file, for faultline doctor. It is for a cluster on which the checks before it have passed.
type Check struct {
	Name string
	// Try says what it saw. Its error can be a [Doubt].
	Try func(ctx context.Context, c *cluster.Cluster) (seen string, _ error)
}

// A Doubt is the error of a part that works, but may not do what it is meant to.
type Doubt struct{ Err error }

func (d Doubt) Error() string { return d.Err.Error() }

// A Checkup has the checks of a file. It serves one cluster at a time.
type Checkup struct {
	// Start brings the system up, and the others follow it.
	Start, Probes, Faults []Check
	// Spares is how many spare nodes the Faults need.
	Spares int
}

// Checkup returns the file's checks, of which there are none if it starts no nodes.
func (f *File) Checkup() (checkup Checkup) {
	if f.steps == nil {
		return checkup
	}
	s := &system{file: f}
	for i, step := range f.steps {
		checkup.Start = append(checkup.Start, Check{step.field, func(ctx context.Context, c *cluster.Cluster) (string, error) {
			if i == 0 {
				s.reset(c)
			}
			return step.describe(), s.doStartStep(ctx, step)
		}})
	}
	for _, p := range f.ready {
		checkup.Start = append(checkup.Start, Check{p.field, func(ctx context.Context, _ *cluster.Cluster) (string, error) {
			return "it passes on every node", s.doOnEach(ctx, step{kind: "wait", probes: probes{p}}, s.view(nil))
		}})
	}
	if f.leader != nil {
		checkup.Probes = append(checkup.Probes, Check{"leader", s.checkLeader})
	}
	if f.replicas != nil {
		checkup.Probes = append(checkup.Probes, Check{"replicas", s.checkReplicas})
	}
	checkup.Faults = s.faultChecks()
	if f.membership != nil {
		checkup.Spares = cmp.Or(f.membership.spares, 1)
	}
	return checkup
}

// describe says what a step of start has done.
func (s step) describe() string {
	switch s.kind {
	case "server":
		return s.name + " was started"
	case "run":
		return s.name + " ran to its end"
	case "command":
		return filepath.Base(s.probes[0].command[0].texts[0].source) + " ran to its end"
	case "files":
		return "its files were written"
	}
	return "its probes passed"
}

// checkLeader wants the probes to pass on just one node. A run takes the first to answer, and would never notice a second.
func (s *system) checkLeader(ctx context.Context, _ *cluster.Cluster) (seen string, _ error) {
	if _, err := s.awaitLeader(ctx, s.view(nil)); err != nil {
		return "", err
	}
	ctx, cancel := shareOfTime(ctx, 3)
	defer cancel()
	wait := progress.BeginWait(ctx, "one leader")
	defer wait.End()
	err := poll.Patiently(ctx, func(context.Context) error {
		var leaders []string
		for _, n := range s.view(nil) {
			if s.file.leader.try(ctx, n) == nil {
				leaders = append(leaders, n.Name)
			}
		}
		// A probe that was cut short fails, even on a leader.
		if ctx.Err() != nil {
			return s.file.leader[0].Errorf("the time ran out before it had been tried on every node")
		}
		if len(leaders) != 1 {
			return wait.Note(s.file.leader[0].Errorf("it should pass on one node, but passes on %v", leaders))
		}
		seen = "it passes on " + leaders[0] + " alone"
		return nil
	})
	return seen, err
}

// PlaceOfServer returns the step of start that has the server of that name, or else the file's top.
func (f *File) PlaceOfServer(name string) Place {
	for _, s := range f.steps {
		if s.isServer() && s.name == name {
			return s.Place
		}
	}
	return f.top.Place
}

// PlaceOfClient returns the field client.
func (f *File) PlaceOfClient() Place { return f.clientPlace }
