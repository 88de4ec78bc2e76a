package hunt

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/command/answer"
	"github.com/faultline/faultline/internal/command/exit"
	"github.com/faultline/faultline/internal/command/terminal"
	"github.com/faultline/faultline/internal/format/store"
)

func testHunt(t *testing.T) *hunt {
	h := &hunt{space: new(space), root: t.TempDir(), record: new(store.Hunt), status: terminal.NewStatus(io.Discard)}
	if err := h.open(); err != nil {
		t.Fatal(err)
	}
	return h
}

// end has a trial of a workload end with a result.
func (h *hunt) end(t *testing.T, workloadName string, r faultline.Result, err error) {
	h.record.Drawn++
	d := &draft{workload: workload{name: workloadName}, store: fmt.Sprint("trial-", h.record.Drawn)}
	for _, span := range r.Faults {
		d.faults = append(d.faults, span.Fault)
	}
	r.Dir = filepath.Join(h.dir, d.store, "run")
	if err := os.MkdirAll(r.Dir, 0o755); err != nil {
		t.Fatal(err)
	}
	h.noteDrawn(d)
	h.learn(d, &answer.Answer{Result: r, Err: err, Code: exit.Code(r.Verdict)}, time.Second, false)
}

func result(verdict check.Verdict, cause check.Cause, faults ...faultline.FaultSpan) faultline.Result {
	return faultline.Result{Result: check.Result{Verdict: verdict, Cause: cause}, Faults: faults}
}

func violation(anomaly string, faults ...faultline.FaultSpan) faultline.Result {
	r := result(check.Invalid, "", faults...)
	r.Anomalies = []check.Anomaly{{Type: anomaly, Ops: []history.Op{{Complete: history.Moment{Time: time.Second}}}}}
	return r
}

func span(fault string, start time.Duration) faultline.FaultSpan {
	return faultline.FaultSpan{Fault: fault, Confirmed: true, Start: history.Moment{Time: start}}
}

func TestAHuntIsValidOnlyIfItCouldHaveFoundSomething(t *testing.T) {
	valid, untested := result(check.Valid, "", span("kill", 0)), result(check.Unknown, check.NothingTested)
	missed := result(check.Unknown, check.FaultMissed, faultline.FaultSpan{Fault: "kill"})
	for want, trials := range map[string][]faultline.Result{
		"no violation in 2 trials and 0s":               {valid, missed},
		"but no trial tested anything":                  {untested},
		"0 trials and 0s, but no trial tested anything": {},
		"but most trials had no verdict":                {valid, untested, untested},
		"but clients met no fault":                      {missed, result(check.Valid, "")},
		"but the system did not recover":                {valid, valid, {RecoveryError: "n1 is down"}},
		"1 kind of violation in 2 trials and 0s":        {untested, violation("lost")},
	} {
		h := testHunt(t)
		for _, r := range trials {
			h.end(t, "set", r, nil)
		}
		verdict, summary := judge(h.record)
		if !strings.HasSuffix(summary, want) || verdict == check.Valid != strings.HasPrefix(want, "no violation") {
			t.Errorf("%v: %s, and not %s", verdict, summary, want)
		}
	}
}

func TestOneFailureOfTheHarnessIsOnlyCounted(t *testing.T) {
	h := testHunt(t)
	h.end(t, "set", faultline.Result{}, errors.New("port 4001 is taken"))
	h.end(t, "set", result(check.Valid, ""), nil)
	if verdict, _ := judge(h.record); verdict != check.Valid || h.record.Troubles["port * is taken"] != 1 {
		t.Errorf("%v: %+v", verdict, h.record)
	}
}

func TestFindingsAreGroupedBySignature(t *testing.T) {
	h := testHunt(t)
	h.end(t, "watch", violation("lost", span("kill", time.Minute)), nil) // the kill came after the witness
	h.end(t, "watch", violation("lost", span("power-loss", 0)), nil)
	h.end(t, "set", violation("lost", span("maintenance", 0), span("kill", 0)), nil)
	h.end(t, "log", violation("lost", span("kill", 0)), nil)
	h.end(t, "log", violation("duplicated", span("kill", 0)), nil)
	var got []string
	for _, f := range h.record.Findings {
		got = append(got, fmt.Sprint(f.Type, "/", f.AfterRestart, "/", f.Trials))
	}
	if want := []string{"lost/false/2", "lost/true/2", "duplicated/true/1"}; !slices.Equal(got, want) {
		t.Errorf("%v", got)
	}
}

func TestFailuresToRecoverAreToldApartByTheirReasons(t *testing.T) {
	h := testHunt(t)
	for _, why := range []string{"n1 was not ready: no account _test_15", "n2 was not ready: no account _test_7\nits log", "n2 was not ready: corrupt input"} {
		h.end(t, "set", faultline.Result{RecoveryError: why}, nil)
	}
	if found := h.record.Findings; len(found) != 2 || found[0].Trials != 2 {
		t.Errorf("%+v", found)
	}
}

func TestALongHuntKeepsFewRuns(t *testing.T) {
	h := testHunt(t)
	for range 30 {
		h.end(t, "set", violation("lost"), nil)
		h.end(t, "set", result(check.Valid, ""), nil)
	}
	kept, _ := filepath.Glob(filepath.Join(h.dir, "trial-*"))
	if len(kept) != keptOfAFinding+2*keptOfEachSort || !slices.Contains(kept, filepath.Join(h.dir, "trial-1")) {
		t.Errorf("it kept %v", kept)
	}
}
