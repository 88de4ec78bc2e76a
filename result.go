package faultline

import (
	"strings"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/history"
)

// A Result is a run's verdict, and what it was a verdict on. It is kept as result.json.
type Result struct {
	Scenario string `json:"scenario"`
	Dir      string `json:"dir"`
	check.Result
	Operations history.Tally `json:"operations"`
	// Errors counts the operations that did not succeed by their error's type, or else its message.
	// Only the 20 commonest are kept.
	Errors map[string]int `json:"errors,omitempty"`
	Faults []FaultSpan    `json:"faults,omitempty"`
	// Crashes lists the servers that died when no fault had killed them.
	Crashes []cluster.Crash `json:"crashes,omitempty"`

	// Interrupted is set if the run was stopped early. It still healed and made its final reads.
	Interrupted bool `json:"interrupted,omitempty"`
	// Unfinished is set if it has no result of its own: it was killed, failed, or is still running.
	Unfinished bool `json:"unfinished,omitempty"`
	// RecoveryError says why the final reads could not be made.
	RecoveryError string `json:"recovery_error,omitempty"`
	// TeardownError is that of the workload's Teardown, which may have left something behind.
	TeardownError string `json:"teardown_error,omitempty"`

	Seed    uint64   `json:"seed"`
	Command []string `json:"command,omitempty"`
	// Report is the path of the run's report.html, or else ReportError says why it could not be
	// written. They are not in result.json, which is written first.
	Report      string `json:"report,omitempty"`
	ReportError string `json:"report_error,omitempty"`
}

// An ending is the part of a Result that the history cannot tell.
type ending struct {
	// Operations is what the history held when the run was first judged.
	Operations    history.Tally `json:"operations"`
	Interrupted   bool          `json:"interrupted"`
	unfinished    bool
	RecoveryError string `json:"recovery_error"`
	TeardownError string `json:"teardown_error"`
}

// A FaultSpan is a step of the plan, as it happened.
type FaultSpan struct {
	Fault string   `json:"fault"`
	Shape string   `json:"shape,omitempty"`
	Nodes []string `json:"nodes"`
	Effect
	// Confirmed is set if it was seen to take effect. Otherwise Error may say why not.
	Confirmed bool   `json:"confirmed"`
	Error     string `json:"error,omitempty"`
	// End is zero if the history stops before the repair.
	Start history.Moment `json:"start"`
	End   history.Moment `json:"end,omitzero"`
}

// readFaults turns the nemesis's events into spans and crashes.
func (r *Result) readFaults(h *history.History) error {
	open := map[string]int{} // each fault's span in r.Faults, until its repair
	for _, e := range h.Faults {
		at := history.Moment{Index: e.Index, Time: e.Time}
		var err error
		if name, ok := strings.CutPrefix(e.F, startPrefix); ok {
			var value faultValue
			err = e.Value.Decode(&value)
			span := FaultSpan{Fault: name, Shape: value.Shape, Nodes: value.Nodes, Effect: value.Effect,
				Confirmed: value.Confirmed, Error: errorText(e.Error), Start: at}
			if i, begun := open[name]; begun {
				span.Start = r.Faults[i].Start
				r.Faults[i] = span
			} else if span.Error != "" { // it failed before it began
				span.End = at
				r.Faults = append(r.Faults, span)
			} else {
				open[name] = len(r.Faults)
				r.Faults = append(r.Faults, span)
			}
		} else if name, ok := strings.CutPrefix(e.F, stopPrefix); ok {
			if i, begun := open[name]; begun {
				r.Faults[i].End = at
				delete(open, name)
			}
		} else if e.F == crashEvent {
			var crash cluster.Crash
			err = e.Value.Decode(&crash)
			r.Crashes = append(r.Crashes, crash)
		}
		if err != nil {
			return history.Errorf(0, "the nemesis's event %d cannot be read: %v", e.Index, err)
		}
	}
	return nil
}
