package hunt

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/internal/command/exit"
	"github.com/faultline/faultline/internal/command/trial"
	"github.com/faultline/faultline/internal/format/store"
	"github.com/faultline/faultline/internal/page/coverage"
	"github.com/faultline/faultline/internal/support/secret"
	"github.com/faultline/faultline/internal/support/version"
)

// findEarlier returns the newest hunt in a store that had the same command.
func findEarlier(root string, command []string) (dir string, _ *store.Hunt, _ error) {
	folders, _ := os.ReadDir(filepath.Join(root, store.HuntsDir)) // with none, there is no such hunt
	for _, folder := range slices.Backward(folders) {
		dir := filepath.Join(root, store.HuntsDir, folder.Name())
		earlier, err := store.ReadHunt(dir)
		switch {
		case !folder.IsDir() || errors.Is(err, fs.ErrNotExist):
		case err != nil: // it may be the very one
			return "", nil, fmt.Errorf("--resume: %w", err)
		case slices.Equal(earlier.Command, command):
			return dir, earlier, nil
		}
	}
	return "", nil, fmt.Errorf("--resume: %s has no hunt of this system with these flags; only the budgets, and how it prints, may differ", root)
}

// open makes the hunt's folder, unless it resumes one, and readies its record.
func (h *hunt) open() (err error) {
	r := h.record
	if h.dir == "" {
		r.Started = time.Now()
		h.dir, err = store.NewFolder(h.root, store.HuntsDir)
		if err != nil {
			return fmt.Errorf("making the hunt's folder: %w", err)
		}
	}
	r.Format, r.Version, r.Unfinished = store.Format, version.String(), true
	r.Findings = append([]*store.Finding{}, r.Findings...)
	r.Outcomes, r.Troubles, r.Kept = orEmpty(r.Outcomes), orEmpty(r.Troubles), orEmpty(r.Kept)
	r.Workloads, r.Faults, r.Settings = orEmpty(r.Workloads), orEmpty(r.Faults), orEmpty(r.Settings)
	r.LeftOut = map[string]string{}
	for name, why := range h.space.unavailable {
		r.LeftOut[name] = secret.Mask(why.Error())
	}
	for _, w := range h.space.workloads {
		choiceOf(r.Workloads, w.name)
	}
	h.catalog = newCatalog(&h.mu, r, h.shard)
	h.causes = map[*store.Finding]trial.Settings{}
	h.began = time.Now().Add(-time.Duration(r.Seconds * float64(time.Second)))
	return h.save()
}

func orEmpty[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}

// save writes the record and its page. The caller holds mu, if trials are running.
func (h *hunt) save() error {
	verdict, summary := judge(h.record)
	h.record.Verdict, h.record.Summary = verdict.String(), summary
	page, err := coverage.Page(h.record)
	if err == nil {
		err = store.WriteFile(h.dir, store.HuntPageFile, page)
	}
	return errors.Join(err, store.WriteJSON(h.dir, store.HuntFile, h.record))
}

// judge returns the verdict on a whole hunt. It is valid only if its trials could have shown a violation.
func judge(r *store.Hunt) (check.Verdict, string) {
	counts := map[string]int{}
	for _, f := range r.Findings {
		counts[f.Kind]++
	}
	var faultsMet bool
	for _, c := range r.Faults {
		faultsMet = faultsMet || c.Tested > 0
	}
	within := fmt.Sprintf("%s and %v", english.Plural(r.Trials, "trial", ""), time.Duration(r.Seconds+0.5)*time.Second)
	but := "no violation in " + within + ", but "
	switch {
	case counts[store.Violation] > 0:
		return check.Invalid, english.Plural(counts[store.Violation], "kind of violation", "kinds of violation") + " in " + within
	case counts[store.Crash] > 0:
		return check.Unknown, but + "a server crashed"
	case counts[store.NoRecovery] > 0:
		return check.Unknown, but + "the system did not recover"
	case r.Outcomes[check.Valid.String()] == 0:
		return check.Unknown, but + "no trial tested anything"
	case 2*r.Outcomes[check.Valid.String()] < r.Trials:
		return check.Unknown, but + "most trials had no verdict"
	case len(r.Faults) > 0 && !faultsMet:
		return check.Unknown, but + "clients met no fault"
	}
	return check.Valid, "no violation in " + within
}

// finish stores and prints the outcome, and returns the exit code.
func (h *hunt) finish() int {
	saved := exit.Report(h.save(), exit.Failed)
	if i := slices.IndexFunc(h.record.Findings, isViolation); len(h.record.Findings) > 0 {
		store.PointLatest(h.root, filepath.Join(h.dir, h.record.Findings[max(i, 0)].Dir))
	}
	verdict, _ := judge(h.record)
	code := exit.Code(verdict)
	if h.failed > 0 && h.failed == h.ended {
		code = exit.Report(fmt.Errorf("every trial failed. The first: %w", h.firstFailure.Err), cmp.Or(h.firstFailure.Code, exit.Failed))
	}
	if h.junit != "" {
		saved = exit.Worse(saved, exit.Report(h.writeJUnit(code), exit.Failed))
	}
	return exit.Worse(exit.Worse(code, saved), exit.Report(h.print(), exit.Failed))
}

func isViolation(f *store.Finding) bool { return f.Kind == store.Violation }
