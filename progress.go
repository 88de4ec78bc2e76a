package faultline

import (
	"time"

	"github.com/faultline/faultline/history"
)

// Progress is how a run stands.
type Progress struct {
	Stage Stage
	// Dir is the run's folder.
	Dir string
	// Elapsed is how long the clients have run, and Left how long they have to go.
	Elapsed, Left time.Duration
	Operations    history.Tally
	// Faults describes the faults in force.
	Faults []string
}

// A Stage is a part of a run.
type Stage string

// The stages, in order.
const (
	Starting   Stage = "starting"
	Running    Stage = "running"
	Recovering Stage = "recovering"
	Checking   Stage = "checking"
)

func (r *runner) enter(stage Stage) {
	r.update(func(p *Progress) {
		switch p.Stage = stage; stage {
		case Running:
			r.began = time.Now()
		case Recovering:
			r.ended = time.Now()
		}
	})
}

// update changes the progress, and tells the test's listener.
func (r *runner) update(change func(*Progress)) {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	r.mu.Lock()
	change(&r.progress)
	p := r.progress
	r.mu.Unlock()
	p.Dir, p.Operations, p.Elapsed = r.dir, r.recorder.outcomes(), r.elapsed()
	p.Left = r.test.TimeLimit - p.Elapsed
	if r.test.Progress != nil {
		r.test.Progress(p)
	}
}

func (r *runner) stage() Stage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress.Stage
}

func (r *runner) elapsed() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.began.IsZero():
		return 0
	case r.ended.IsZero():
		return min(time.Since(r.began), r.test.TimeLimit)
	}
	return min(r.ended.Sub(r.began), r.test.TimeLimit)
}
