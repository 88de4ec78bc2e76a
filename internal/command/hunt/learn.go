package hunt

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/internal/command/answer"
	"github.com/faultline/faultline/internal/command/exit"
	"github.com/faultline/faultline/internal/support/escape"
)

// failedOutcome is that of a trial in which the harness failed. The others are verdicts.
const failedOutcome = "error"

func (h *hunt) noteDrawn(d *draft) {
	h.running++
	choiceOf(h.record.Workloads, d.workload.name).Trials++
	for _, setting := range d.tuned {
		choiceOf(h.record.Settings, setting).Trials++
	}
	for _, name := range d.faults {
		choiceOf(h.record.Faults, name).Trials++
	}
	if len(d.faults) > 0 {
		choiceOf(h.record.Faults, d.faults[0]).Led++
	} else {
		choiceOf(h.record.Workloads, d.workload.name).Calm++
	}
}

// learn adds a trial to the record. overhead is how much longer it took than its time limit, and cutShort is set
// if the search ended while it ran. The caller holds mu.
func (h *hunt) learn(d *draft, a *answer.Answer, overhead time.Duration, cutShort bool) {
	h.running--
	r, outcome := &a.Result, outcomeOf(a)
	tested := outcome == check.Valid.String() || outcome == check.Invalid.String()
	found := findingsOf(r)
	if cutShort && !tested && len(found) == 0 {
		_ = os.RemoveAll(filepath.Join(h.dir, d.store))
		return
	}

	h.ended++
	h.record.Trials++
	h.record.Outcomes[outcome]++
	h.record.Operations += r.Operations.Total()
	if tested {
		h.noteTested(d, r)
	} else {
		h.noteTrouble(a)
	}
	if outcome == check.Valid.String() && !cutShort {
		const remembered = 9
		h.record.Overheads = append(h.record.Overheads, max(overhead, 0))
		h.record.Overheads = h.record.Overheads[max(len(h.record.Overheads)-remembered, 0):]
	}
	if a.Code == exit.Invalid {
		h.noteShort(d)
	}
	if a.Err == nil {
		h.catalog.noteStruck(stepsOf(r.Dir))
	}
	if !h.noteFindings(d, r, found) {
		h.thin(outcome, d.store)
	}
}

// noteShort counts a trial that ended at a violation.
func (h *hunt) noteShort(d *draft) {
	workload := choiceOf(h.record.Workloads, d.workload.name)
	workload.Short++
	if len(d.faults) == 0 {
		workload.CalmShort++
	}
}

// noteGivenUp counts the trials that are still running as the hunt ends. Their folders stay, as those of killed runs.
func (h *hunt) noteGivenUp() {
	if h.running > 0 {
		h.record.Trials += h.running
		h.record.Outcomes[check.Unknown.String()] += h.running
		h.record.Troubles["it had yet to recover when the hunt ended"] += h.running
	}
}

// outcomeOf calls a trial valid though one of its faults missed, since a policy promises no fault its turn.
// The record says which faults no trial met.
func outcomeOf(a *answer.Answer) string {
	switch {
	case a.Err != nil:
		return failedOutcome
	case a.Result.Cause == check.FaultMissed:
		return check.Valid.String()
	}
	return a.Result.Verdict.String()
}

func (h *hunt) noteTrouble(a *answer.Answer) {
	const mostTroubles = 30
	why := escape.Shorten(maskNumbers(a.Summary()), 200)
	if h.record.Troubles[why] == 0 && len(h.record.Troubles) >= mostTroubles {
		why = "other reasons"
	}
	h.record.Troubles[why]++
	if a.Err == nil {
		return
	}
	h.failed++
	h.firstFailure = cmp.Or(h.firstFailure, a)
	if h.record.Troubles[why] == 1 {
		h.status.Say("%5.1fs  a trial of %s failed: %s", h.elapsed().Seconds(), a.Result.Scenario, a.Summary())
	}
}

// noteTested credits the choices of a trial that had a verdict.
func (h *hunt) noteTested(d *draft, r *faultline.Result) {
	choiceOf(h.record.Workloads, d.workload.name).Tested++
	for _, setting := range d.tuned {
		choiceOf(h.record.Settings, setting).Tested++
	}
	steps := map[string]int{}
	for _, span := range r.Faults {
		if span.Counts() {
			steps[span.Fault]++
		}
	}
	for name, count := range steps {
		c := choiceOf(h.record.Faults, name)
		c.Tested++
		c.Steps += count
	}
}

// These keep a hunt's folder small, however long it runs. Only the first run of a finding is kept whatever its size.
const (
	keptOfEachSort = 3
	keptOfAFinding = 10 // two bugs can share a signature
	mostOtherRuns  = 100
	largestKept    = 8 << 20
)

// thin keeps a trial that found nothing new in place of an earlier one of its outcome.
func (h *hunt) thin(outcome, trialStore string) {
	kept := slices.Concat(h.record.Kept[outcome], []string{trialStore})
	surplus := 0
	switch {
	case isLarge(filepath.Join(h.dir, trialStore)):
		surplus = len(kept) - 1
	case len(kept) <= keptOfEachSort:
		h.record.Kept[outcome] = kept
		return
	}
	if name := kept[surplus]; filepath.IsLocal(name) && name != "." { // a record that was resumed may have been edited
		_ = os.RemoveAll(filepath.Join(h.dir, name))
	}
	h.record.Kept[outcome] = slices.Delete(kept, surplus, surplus+1)
}

func isLarge(dir string) bool {
	var size int64
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		return nil
	})
	return size > largestKept
}
