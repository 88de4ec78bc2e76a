// Package mvcc checks a key-value store that numbers its writes with revisions, keeps old versions
// until they are compacted, and may let clients watch it.
//
// The store's own order takes the place of a search. The checker first gives each revision to its
// write. That yields each key's changes in order, and every read and every watch is held against those.
// docs/watches.md has the operations and the anomalies.
package mvcc

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/support/progress"
	"github.com/faultline/faultline/internal/support/unread"
)

// Revisions checks that revisions never go back in real time, that each belongs to one write, and that
// each read matches the state at its revision. Other writers may take revisions, but must leave the
// history's keys alone, and those must start absent.
func Revisions() check.Checker { return checker{model: "revisions"} }

// Watch checks all that [Revisions] does, and that each watch delivers the changes to its keys in order,
// once each, a whole revision at a time, and with no gap.
func Watch() check.Checker { return checker{model: "watch", watches: true} }

type checker struct {
	model   string
	watches bool
}

// An analysis is one check of one history.
type analysis struct {
	ctx context.Context
	checker
	// These are in order of invocation. The compactions are those that succeeded.
	txns        []*txn
	streams     []*stream
	compactions []sighting
	// putters has the transaction that put each value.
	putters map[keyValue]*txn

	// owners has the write that took each revision, where that is known.
	owners map[int64]*txn
	// peaks are the replies that showed a higher revision than any before them, in order of completion.
	peaks []sighting
	// timelines are in order of key.
	timelines []*timeline

	findings []*finding
	// steps counts the work done, and stopped is set once ctx is seen to have ended.
	steps   int
	stopped bool
}

func (c checker) Check(ctx context.Context, h *history.History) (check.Result, error) {
	a := &analysis{ctx: ctx, checker: c, putters: map[keyValue]*txn{}, owners: map[int64]*txn{}}
	if err := a.decode(h); err != nil {
		return check.Result{}, err
	}
	if untested, ok := check.Untested(h); ok {
		return untested, nil
	}

	// Each stage relies on the whole of those before it.
	stages := []func(){a.assignRevisions, a.checkRealTime, a.buildTimelines, a.checkReads, a.checkConditions, a.checkDeletes, a.checkStreams}
	for i, stage := range stages {
		if a.stopped {
			break
		}
		progress.Report(ctx, "checking the revisions", int64(i), int64(len(stages)))
		stage()
	}
	switch {
	case len(a.findings) > 0:
		return a.invalid(), nil
	case a.stopped:
		return check.Stopped(ctx, "checking the revisions"), nil
	}
	return a.noViolation(), nil
}

// stop counts a small step of work, and reports whether the context has ended.
func (a *analysis) stop() bool {
	if a.steps%(1<<12) == 0 {
		a.stopped = a.ctx.Err() != nil
	}
	a.steps++
	return a.stopped
}

// Watches must deliver one change in thinCoverage. A run's last watch alone delivers a few, even if all the rest failed.
const thinCoverage = 20

// A coverage says how many of the known changes could have gone wrong in plain view.
type coverage struct {
	changes int
	// seen counts those that a read returned or, if watches are checked, that a watch delivered.
	seen int
	// late counts those that came after the last of these.
	late int
}

func (a *analysis) coverage() (c coverage) {
	var last int64
	for _, line := range a.timelines {
		for _, change := range line.changes {
			if a.watches && change.delivered || !a.watches && change.read {
				c.seen++
				last = max(last, change.revision)
			}
		}
	}
	for _, line := range a.timelines {
		for _, change := range line.changes {
			if !change.certain {
				continue
			}
			c.changes++
			if change.revision > last {
				c.late++
			}
		}
	}
	return c
}

// noViolation says whether a history with no anomaly could have shown one.
func (a *analysis) noViolation() check.Result {
	c := a.coverage()
	seer, seenCount, summary := "read returned", "changes_read", "revisions rose in real time, and every read matched the state at its revision"
	if a.watches {
		seer, seenCount, summary = "watch delivered", "changes_watched", "every watch delivered its changes in order, once each, and with no gap"
	}
	r := check.Result{
		Cause:  check.NothingTested,
		Counts: map[string]int{"revisions": len(a.owners), "changes": c.changes, seenCount: c.seen},
	}
	switch {
	case c.changes == 0:
		r.Summary = "no write is known to have changed a key, so nothing was tested"
	case c.seen == 0:
		r.Summary = fmt.Sprintf("no %s a change, so nothing was tested", seer)
	case c.changes >= unread.LongHistory && 2*c.late > c.changes:
		r.Summary = fmt.Sprintf("no violation was found, but no %s any of the last %d of the %d changes", seer, c.late, c.changes)
	case c.changes >= unread.LongHistory && a.watches && thinCoverage*c.seen < c.changes:
		r.Summary = fmt.Sprintf("no violation was found, but the watches delivered only %d of the %d changes", c.seen, c.changes)
	default:
		r.Verdict, r.Cause, r.Summary = check.Valid, "", summary
	}
	if a.watches {
		r.Counts["watches"] = len(a.streams)
	}
	if n := a.unownedRevisions(); n > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("No known write took %s. One of unknown outcome may have, or another writer.",
			english.Plural(int(n), "revision", "")))
	}
	return r
}
