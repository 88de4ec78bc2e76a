package check

import (
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/support/unread"
)

// countUnread records how many of the writes did not fail, and how many of those came too late for
// the last read, which is nil if there was none. seen, if given, says whether a read showed a write anyway.
func (r *Result) countUnread(writes []*history.Op, last *history.Op, seen func(*history.Op) bool) {
	var attempted, late int
	for _, write := range writes {
		if write.Outcome == history.Fail {
			continue
		}
		attempted++
		at := write.Complete
		if write.Outcome == history.Info {
			at = write.Invoke
		}
		if (last == nil || last.Invoke.Index < at.Index) && (seen == nil || !seen(write)) {
			late++
		}
	}
	if r.Counts == nil {
		r.Counts = map[string]int{}
	}
	r.Counts[unread.WritesCount], r.Counts[unread.Count] = attempted, late
}

// doubtUnread makes a Valid result Unknown if most of the writes could have been lost unnoticed.
func (r *Result) doubtUnread() {
	if why := unread.Doubt(r.Counts); r.Verdict == Valid && why != "" {
		r.Verdict, r.Cause, r.Summary = Unknown, NothingTested, why
	}
}

// neverRead is the result for an object that no read succeeded on.
func neverRead(why string, writes []*history.Op) Result {
	r := untestedBecause(why)
	r.countUnread(writes, nil, nil)
	return r
}
