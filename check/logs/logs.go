// Package logs checks histories of ordered logs, such as Kafka's partitions and NATS's streams.
//
// Clients send values to logs, poll them, and commit offsets. No value is sent to one log twice, so
// every record names its send, and no search is needed. Offsets may have gaps, and a poll may be as
// far behind as it likes. docs/logs.md has the operations, which are Jepsen's, and each anomaly.
//
// One pass over the history gathers what was seen of each log (read.go, session.go). Each log is then
// judged by itself (offsets.go, sends.go, lost.go, commits.go). Only transactions join one log to another.
package logs

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/history"
	"github.com/faultline/faultline/internal/support/unread"
)

// Options say what the logs promise.
type Options struct {
	// AllowDuplicates lets a value be at several offsets, as it can be if a producer retries.
	AllowDuplicates bool
}

// New returns the checker.
func New(opts Options) check.Checker { return configured{opts} }

type configured struct{ opts Options }

func (c configured) Check(ctx context.Context, h *history.History) (check.Result, error) {
	if untested, ok := check.Untested(h); ok {
		return untested, nil
	}
	one := newChecker(h, c.opts)
	if err := one.read(ctx); err != nil {
		return check.Result{}, err
	}
	one.judge(ctx)
	return one.result(ctx), nil
}

// A checker holds the state of one check.
type checker struct {
	Options
	h *history.History

	logs   []*log
	byKey  map[history.Value]*log
	byName map[string]*log
	// transactions has the records of each operation that sent several.
	transactions [][]*record
	sessions     map[int]*session

	// seeks is set if the history says where its consumers begin.
	seeks bool
	// blindPolls has those that may have read any log.
	blindPolls blindPolls
	// lastEmptyPolls counts the polls that returned nothing or did not succeed, since the last record
	// was acknowledged or polled.
	lastEmptyPolls int

	found findings
	tally
}

// A tally counts records, and says how much a valid history was tested.
type tally struct {
	acknowledged, polled int
	// unpolled counts the acknowledged records that nothing returned, and suspects those of them that
	// a read should have reached.
	unpolled, suspects int
	// unread counts the logs that have records, and lack a final read that was due.
	unread int
	// rebalances counts the times that a subscriber's position jumped.
	rebalances int
}

// add takes in a piece's tally. Several pieces can have one log, or one step of a consumer.
func (t *tally) add(piece tally) {
	t.acknowledged += piece.acknowledged
	t.polled += piece.polled
	t.unpolled += piece.unpolled
	t.suspects += piece.suspects
	t.unread = max(t.unread, piece.unread)
	t.rebalances = max(t.rebalances, piece.rebalances)
}

func newChecker(h *history.History, opts Options) *checker {
	return &checker{
		Options: opts, h: h,
		byKey: map[history.Value]*log{}, byName: map[string]*log{}, sessions: map[int]*session{},
		found: findings{},
	}
}

// judge does nothing once ctx has ended, since part of a history can lack the send that explains a poll.
func (c *checker) judge(ctx context.Context) {
	for _, records := range c.transactions {
		shareEvidence(records)
	}
	for _, l := range c.logs {
		if ctx.Err() != nil {
			return
		}
		l.listEntries()
		c.checkRecords(l)
		c.checkOffsets(l)
		c.checkProcessOrder(l)
		c.checkRealTimeOrder(l)
		c.findLost(l)
		c.checkSkips(l)
		c.checkCommits(l)
	}
	for _, records := range c.transactions {
		c.checkAtomicity(records)
	}
	for _, l := range c.logs {
		c.reportLost(l)
	}
}

// precedes reports whether a was certainly over before b began. A history of completions alone shows
// that only for the operations of one process.
func (c *checker) precedes(a, b *history.Op) bool {
	if c.h.NoRealTime && (a.Process != b.Process || a.Process == history.NoProcess) {
		return false
	}
	return a.Precedes(b)
}

const (
	// enoughEmptyPolls is how many empty polls at a history's end show that its clients tried to drain the logs.
	enoughEmptyPolls = 5
)

func (c *checker) result(ctx context.Context) check.Result {
	r := check.Result{
		Anomalies: c.found.anomalies(),
		Counts:    map[string]int{"logs": len(c.logs), "acknowledged": c.acknowledged, "polled": c.polled, "unpolled": c.unpolled},
	}
	const but = "no violation was found, but "
	switch {
	case len(r.Anomalies) > 0:
		r.Verdict, r.Summary = check.Invalid, c.found.summary()
		return r
	case ctx.Err() != nil:
		return check.Stopped(ctx, "checking the logs")
	case c.polled == 0:
		r.Cause, r.Summary = check.NothingTested, but+"no poll returned a record"
	case c.unread > 0:
		r.Cause = check.Ambiguous
		r.Summary = but + fmt.Sprintf("%s had no final read that succeeded, so a loss there would not show", counted(c.unread, "log"))
	case c.suspects > 0:
		r.Cause = check.Ambiguous
		r.Summary = but + fmt.Sprintf("%s never came back, and the history cannot tell lost from late", counted(c.suspects, "acknowledged record"))
	case c.acknowledged >= unread.LongHistory && 2*c.unpolled > c.acknowledged:
		r.Cause = check.NothingTested
		r.Summary = but + fmt.Sprintf("no poll reached %d of the %d acknowledged records", c.unpolled, c.acknowledged)
	default:
		r.Verdict = check.Valid
		r.Summary = fmt.Sprintf("%s polled from %s, in order, and none is lost", counted(c.polled, "record"), counted(len(c.logs), "log"))
	}
	if r.Verdict == check.Valid && c.unpolled > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("No poll reached %s, so a loss there would not show.", counted(c.unpolled, "acknowledged record")))
	}
	if c.rebalances > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("Consumers that had subscribed went back %s between polls, as a rebalance can make them.", counted(c.rebalances, "time")))
	}
	return r
}

func counted(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}
