package workload_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/internal/system/memstore"
	"github.com/faultline/faultline/workload"
)

func anomalyTypes(r *faultline.Result) (types []string) {
	for _, a := range r.Anomalies {
		types = append(types, a.Type)
	}
	return types
}

func TestLogBothWays(t *testing.T) {
	full := workload.LogOptions{Transactions: true, Commits: true}
	for _, c := range []struct {
		opts workload.LogOptions
		bug  memstore.Bug
		want string
	}{
		{workload.LogOptions{}, "", ""},
		{full, "", ""},
		{workload.LogOptions{}, memstore.Forgets, "lost-write"},
		{workload.LogOptions{}, memstore.ResetsLog, "lost-write"},
		{workload.LogOptions{}, memstore.Redelivers, "nonmonotonic-poll"},
		{workload.LogOptions{}, memstore.SkipsRecords, "poll-skip"},
		{full, memstore.Forgets, "torn-write"},
		{full, memstore.KeepsAborted, "aborted-read"},
		{full, memstore.ForgetsCommits, "nonmonotonic-commit"},
		{workload.LogOptions{Commits: true, StaleCommits: true}, memstore.ForgetsCommits, "nonmonotonic-commit"},
	} {
		t.Run(string(c.bug)+"/"+c.want, func(t *testing.T) {
			t.Parallel()
			store := &memstore.Store{Bug: c.bug, UnsureEvery: 50}
			r, err := runUntil(t, workload.Log(store.Open, c.opts), 800, 0)
			if err != nil {
				t.Fatal(err)
			}
			if c.want == "" && (r.Verdict != check.Valid || r.Counts["unpolled"] > 0) || c.want != "" && !slices.Contains(anomalyTypes(r), c.want) {
				t.Errorf("%v (%s), want %q\n%v", r.Verdict, r.Summary, c.want, r.Anomalies)
			}
		})
	}
}

// finalWithin gives the final reads a short time as they see it, and all the time that a slow machine needs.
func finalWithin(w faultline.Workload, d time.Duration) faultline.Workload {
	final := w.Final
	w.Final = func(ctx context.Context, c *faultline.Client) error {
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		return final(ctx, c)
	}
	return w
}

func TestALogThatIsGoneIsLost(t *testing.T) {
	t.Parallel()
	store := &memstore.Store{Bug: memstore.DeletesLog}
	r, err := run(t, finalWithin(workload.Log(store.Open, workload.LogOptions{}), 300*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	if len(r.Anomalies) != 1 || r.Anomalies[0].Type != "lost-write" || !strings.Contains(r.Anomalies[0].Summary, "found the log gone") {
		t.Errorf("%v (%s)\n%v", r.Verdict, r.Summary, r.Anomalies)
	}
}

// A waking log is one whose node has just started: from the first marker on, it denies its logs a few
// times, and then its consumer is slow to get going.
type wakingLog struct {
	*memstore.Client
	woken           *atomic.Bool
	denials, delays int
}

func (l *wakingLog) Send(ctx context.Context, log, value int64) (int64, error) {
	if value < 0 {
		l.woken.Store(true)
	}
	return l.Client.Send(ctx, log, value)
}

func (l *wakingLog) Seek(ctx context.Context, log, offset int64) error {
	if l.woken.Load() && l.denials < 2*workload.LogCount {
		l.denials++
		return workload.ErrNoLog
	}
	return l.Client.Seek(ctx, log, offset)
}

func (l *wakingLog) Poll(ctx context.Context) ([]workload.LogRecord, error) {
	if l.woken.Load() && l.delays < 10 {
		l.delays++
		return nil, nil
	}
	return l.Client.Poll(ctx)
}

func TestALogThatIsSlowToComeBackIsNotLost(t *testing.T) {
	t.Parallel()
	store, woken := new(memstore.Store), new(atomic.Bool)
	r, err := run(t, workload.Log(func(ctx context.Context, c *faultline.Client) (*wakingLog, error) {
		conn, err := store.Open(ctx, c)
		return &wakingLog{Client: conn, woken: woken}, err
	}, workload.LogOptions{}))
	if err != nil || r.Verdict != check.Valid || r.Operations.Fail == 0 {
		t.Errorf("got %+v and %v", r, err)
	}
}

// A deniedLog says, from the first marker on, that its logs do not exist.
type deniedLog struct {
	*memstore.Client
	// takesMarkers has it acknowledge them all the same, and flaps has every third answer be another error.
	takesMarkers, flaps bool
	isFinal             bool
	seeks               [workload.LogCount]int
}

func (l *deniedLog) Send(ctx context.Context, log, value int64) (int64, error) {
	l.isFinal = value < 0
	if l.isFinal && !l.takesMarkers {
		return 0, workload.ErrNoLog
	}
	return l.Client.Send(ctx, log, value)
}

func (l *deniedLog) Seek(ctx context.Context, log, offset int64) error {
	if !l.isFinal {
		return l.Client.Seek(ctx, log, offset)
	}
	l.seeks[log]++
	if l.flaps && l.seeks[log]%3 == 2 {
		return errors.New("still starting")
	}
	return workload.ErrNoLog
}

func TestADoubtfulDenialIsNoLoss(t *testing.T) {
	for name, denied := range map[string]deniedLog{"it takes markers": {takesMarkers: true}, "it is broken off": {flaps: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := new(memstore.Store)
			w := workload.Log(func(ctx context.Context, c *faultline.Client) (*deniedLog, error) {
				conn := denied
				var err error
				conn.Client, err = store.Open(ctx, c)
				return &conn, err
			}, workload.LogOptions{})
			r, err := faultline.Run(t.Context(), faultline.Test{
				Workload: finalWithin(w, 90*time.Millisecond), Store: t.TempDir(), Concurrency: 1, Rate: 3000,
				TimeLimit: 100 * time.Millisecond, RequestTimeout: time.Minute, RecoveryTimeout: 500 * time.Millisecond,
			})
			if err != nil || r.Verdict != check.Unknown {
				t.Errorf("got %+v and %v", r, err)
			}
		})
	}
}

// A slowLog's first final poll of log 0 takes more than half of its request's time, and returns only one record.
type slowLog struct {
	*memstore.Client
	isFinal, wasSlow bool
}

func (l *slowLog) Send(ctx context.Context, log, value int64) (int64, error) {
	l.isFinal = value < 0
	return l.Client.Send(ctx, log, value)
}

func (l *slowLog) Poll(ctx context.Context) ([]workload.LogRecord, error) {
	records, err := l.Client.Poll(ctx)
	if err != nil || !l.isFinal || l.wasSlow {
		return records, err
	}
	l.wasSlow = true
	deadline, _ := ctx.Deadline()
	time.Sleep(time.Until(deadline) * 6 / 10)
	return records[:1], l.Seek(context.WithoutCancel(ctx), 0, records[0].Offset+1)
}

func TestALongLogIsReadInSeveralOperations(t *testing.T) {
	t.Parallel()
	store := new(memstore.Store)
	w := workload.Log(func(ctx context.Context, c *faultline.Client) (*slowLog, error) {
		conn, err := store.Open(ctx, c)
		return &slowLog{Client: conn}, err
	}, workload.LogOptions{})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r, err := faultline.Run(ctx, faultline.Test{
		Workload: w, Store: t.TempDir(), Concurrency: 1, Rate: 3000, TimeLimit: time.Minute, RequestTimeout: 200 * time.Millisecond,
		Progress: func(p faultline.Progress) {
			if p.Operations.OK >= 300 {
				stop()
			}
		},
	})
	if err != nil || r.Verdict != check.Valid || r.Operations.Fail == 0 || r.Counts["unpolled"] > 0 {
		t.Errorf("got %+v and %v", r, err)
	}
}

func TestLogOptionsNeedTheirMethods(t *testing.T) {
	store := new(memstore.Store)
	open := func(ctx context.Context, c *faultline.Client) (struct{ workload.LogClient }, error) {
		conn, err := store.Open(ctx, c)
		return struct{ workload.LogClient }{conn}, err
	}
	for want, opts := range map[string]workload.LogOptions{"LogCommitter": {Commits: true}, "LogTransactor": {Transactions: true}} {
		if _, err := run(t, workload.Log(open, opts)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a word of %s", err, want)
		}
	}
}
