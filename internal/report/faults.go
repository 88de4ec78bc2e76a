package report

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/faultline/faultline/history"
)

const maxFaults = 2000

// A faultSpan is a fault as result.json has it.
type faultSpan struct {
	Fault, Summary, Error string
	Nodes                 []string
	Cut                   []link
	Offsets               map[string]time.Duration
	Period                time.Duration
	Confirmed             bool
	// End is zero if there was no repair.
	Start, End history.Moment
}

// A link carries packets one way.
type link struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// last returns the index of the event that ended the fault, or one beyond all.
func (f *faultSpan) last() int { return cmp.Or(f.End.Index, math.MaxInt) }

type fault struct {
	Name string `json:"name"`
	span
	Summary   string             `json:"summary,omitempty"`
	Error     string             `json:"error,omitempty"`
	Confirmed bool               `json:"confirmed"`
	Open      bool               `json:"open,omitempty"`
	Cut       []link             `json:"cut,omitempty"`
	Offsets   map[string]float64 `json:"offsets,omitempty"`
	Period    float64            `json:"period,omitempty"`
}

func (v *view) faults(spans []faultSpan) (faults []fault) {
	room := faultBudget
	for _, s := range spans {
		f := fault{
			Name: clip(s.Fault, maxName), span: span{v.at(s.Start), v.at(s.End)}, Confirmed: s.Confirmed, Open: s.End.Index == 0,
			Summary: clip(cmp.Or(s.Summary, strings.Join(s.Nodes, " ")), maxValue), Error: clip(s.Error, maxValue),
			Cut: s.Cut, Offsets: map[string]float64{}, Period: s.Period.Seconds(),
		}
		if f.Open {
			f.End = max(f.Start, v.span.End)
		}
		for node, offset := range s.Offsets {
			f.Offsets[node] = offset.Seconds()
		}
		if !room.spend(f) {
			f = fault{Name: f.Name, span: f.span, Confirmed: f.Confirmed, Open: f.Open}
		}
		faults = append(faults, f)
	}
	return faults
}

// guessFaults finds the faults in a history from anywhere, by Jepsen's habits: start-X begins what
// stop-X ends, and start and resume end a kill and a pause. Each can be recorded twice, as it is asked
// for and once it is done. Any other event of the nemesis is a fault of no length.
func guessFaults(events []history.Event) (spans []faultSpan) {
	open := map[string]int{}
	previous := ""
	for _, e := range events {
		at, f := history.Moment{Index: e.Index, Time: e.Time}, strings.ToLower(e.F)
		name, begins, ends := faultRole(f)
		if _, killed := open["kill"]; f == "start" && (killed || previous == "restart") {
			name, begins, ends, f = "kill", false, true, "restart"
		}
		i, isOpen := open[name]
		switch {
		case ends && isOpen:
			spans[i].End = at
			delete(open, name)
		case ends:
		case isOpen:
			spans[i].describe(&e)
		case !begins && f == previous:
			spans[len(spans)-1].End, f = at, ""
		default:
			s := faultSpan{Fault: name, Confirmed: true, Start: at}
			if s.describe(&e); begins {
				open[name] = len(spans)
			} else {
				s.End = history.Moment{Index: max(at.Index, 1), Time: at.Time}
			}
			spans = append(spans, s)
		}
		previous = f
	}
	return spans
}

func faultRole(f string) (name string, begins, ends bool) {
	switch verb, object, _ := strings.Cut(f, "-"); verb {
	case "start", "stop", "heal":
		return cmp.Or(object, "fault"), verb == "start", verb != "start"
	case "kill", "pause":
		return verb, true, false
	case "resume":
		return "pause", false, true
	}
	return cmp.Or(f, "fault"), false, false
}

// describe takes what it can from an event's value: one of ours, or Jepsen's [:isolated {node deaf-to}].
func (f *faultSpan) describe(e *history.Event) {
	f.Summary, f.Error = cmp.Or(plain(cmp.Or(e.Value.Get("summary"), e.Value)), f.Summary), plain(e.Error)
	f.Confirmed = f.Error == ""
	var tag, grudge history.Value
	if e.Value.Unpack(&tag, &grudge) && plain(tag) == "isolated" {
		f.Cut = nil
		for to, sources := range grudge.Entries() {
			for from := range sources.Items() {
				f.Cut = append(f.Cut, link{plain(from), plain(to)})
			}
		}
	}
	var ours struct {
		Cut     []link
		Offsets map[string]time.Duration
		Period  time.Duration
	}
	if e.Value.IsMap() && e.Value.Decode(&ours) == nil {
		f.Cut, f.Offsets, f.Period = ours.Cut, ours.Offsets, ours.Period
	}
}
