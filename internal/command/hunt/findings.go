package hunt

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/internal/format/store"
	"github.com/faultline/faultline/internal/node/crashlog"
	"github.com/faultline/faultline/internal/page/coverage"
	"github.com/faultline/faultline/internal/support/escape"
)

// longestType bounds the types that are made of a server's own words.
const longestType = 160

// findingsOf returns what a run shows. One bug often causes several anomalies, so only the first gives a finding.
func findingsOf(r *faultline.Result) (found []store.Finding) {
	if r.Verdict == check.Invalid {
		violation := store.Finding{Kind: store.Violation, Type: check.Invalid.String(), Summary: r.Summary}
		if len(r.Anomalies) > 0 {
			violation.Type, violation.Summary = r.Anomalies[0].Type, r.Anomalies[0].Summary
			violation.AfterRestart = followsRestart(&r.Anomalies[0], r.Faults)
		}
		found = append(found, violation)
	}
	if len(r.Crashes) > 0 {
		crash := r.Crashes[0]
		reason := crashlog.Reason(crash.Log)
		signature := maskNumbers(reason)
		if reason == "" {
			signature = crash.Status
		}
		found = append(found, store.Finding{
			Kind: store.Crash, Type: escape.Shorten(crash.Process+": "+signature, longestType),
			Summary: strings.TrimSpace(fmt.Sprintf("%s on %s died (%s), and no fault killed it. %s", crash.Process, crash.Node, crash.Status, reason)),
		})
	}
	if r.RecoveryError != "" {
		why, _, _ := strings.Cut(r.RecoveryError, "\n")
		found = append(found, store.Finding{Kind: store.NoRecovery, Type: escape.Shorten(maskNumbers(why), longestType), Summary: why})
	}
	return found
}

// followsRestart reports whether a fault that restarts nodes had begun before a witness was complete.
func followsRestart(witness *check.Anomaly, spans []faultline.FaultSpan) bool {
	var end time.Duration
	for _, op := range witness.Ops {
		end = max(end, op.Invoke.Time, op.Complete.Time)
	}
	return slices.ContainsFunc(spans, func(span faultline.FaultSpan) bool {
		return traits[span.Fault].restarts && (span.Start.Time <= end || len(witness.Ops) == 0)
	})
}

// mostFindings is where only violations are still told apart, since a server's words may never be the same twice.
const mostFindings = 20

// noteFindings groups what a trial found with what others did, and reports whether one of them keeps its run.
func (h *hunt) noteFindings(d *draft, r *faultline.Result, found []store.Finding) (kept bool) {
	dir, _ := filepath.Rel(h.dir, r.Dir) // the hunt gave it that store
	for _, f := range found {
		f.Workloads = []string{d.workload.name}
		f.Alone = f.AfterRestart && !h.space.isOneServer && slices.Contains(d.tuned, settingName(nodesFlag, "1"))
		if f.Kind != store.Violation && len(h.record.Findings) >= mostFindings && h.findingLike(&f) == nil {
			f.Type = "another kind"
		}
		if known := h.findingLike(&f); known != nil {
			known.Trials++
			if !slices.Contains(known.Workloads, d.workload.name) {
				known.Workloads = append(known.Workloads, d.workload.name)
			}
			if len(known.Others) < keptOfAFinding-1 && h.otherRuns() < mostOtherRuns && !isLarge(r.Dir) {
				known.Others, kept = append(known.Others, dir), true
			}
			continue
		}
		f.Seconds, f.Dir, f.Plan, f.Trials = h.elapsed().Seconds(), dir, filepath.Join(dir, store.PlanFile), 1
		h.record.Findings, kept = append(h.record.Findings, &f), true
		if f.Kind == store.Violation {
			h.causes[&f] = d.settings
		}
		_ = h.save() // the last save reports an error that lasts
		h.status.Say("%5.1fs  found %s, in %s", f.Seconds, coverage.Title(&f), r.Scenario)
	}
	return kept
}

func (h *hunt) otherRuns() (count int) {
	for _, f := range h.record.Findings {
		count += len(f.Others)
	}
	return count
}

// findingLike returns the finding with the same signature. An anomaly that a workload has shown with no restart
// needs none, so there a restart tells nothing.
func (h *hunt) findingLike(f *store.Finding) *store.Finding {
	for _, known := range h.record.Findings {
		needsNoRestart := !known.AfterRestart && slices.Contains(known.Workloads, f.Workloads[0])
		if known.Kind == f.Kind && known.Type == f.Type && (known.AfterRestart == f.AfterRestart && known.Alone == f.Alone || needsNoRestart) {
			return known
		}
	}
	return nil
}
