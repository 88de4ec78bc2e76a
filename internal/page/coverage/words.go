// Package coverage says what a hunt found, what it tried and what it never reached: in sentences, and as a page.
package coverage

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/faultline/faultline/internal/format/store"
)

// Totals are what all of a hunt's trials did.
type Totals struct {
	Operations int `json:"operations"`
	// Steps counts those of faults that clients met.
	Steps int `json:"faults"`
	// Seen counts the classes of signal, and Struck those that set off a step.
	Seen   int `json:"classes_seen"`
	Struck int `json:"classes_struck"`
}

// Total adds up a hunt's record.
func Total(h *store.Hunt) Totals {
	t := Totals{Operations: h.Operations, Seen: len(h.Classes)}
	for _, fault := range h.Faults {
		t.Steps += fault.Steps
	}
	for _, class := range h.Classes {
		if len(class.Struck) > 0 {
			t.Struck++
		}
	}
	return t
}

// NeverReached names the workloads, faults and settings that were in no trial with a verdict.
func NeverReached(h *store.Hunt) []string {
	never := []string{}
	for _, name := range untested(h.Workloads) {
		never = append(never, "--workload "+name)
	}
	for _, name := range slices.Concat(untested(h.Faults), slices.Sorted(maps.Keys(h.LeftOut))) {
		never = append(never, "--nemesis "+name)
	}
	for _, setting := range untested(h.Settings) {
		never = append(never, "--"+setting)
	}
	return never
}

func untested(choices map[string]*store.Choice) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(choices)), func(name string) bool { return choices[name].Tested > 0 })
}

func tested(choices map[string]*store.Choice) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(choices)), func(name string) bool { return choices[name].Tested == 0 })
}

// Sentences say what a hunt covered, in a few lines.
func Sentences(h *store.Hunt) []string {
	t := Total(h)
	var outcomes []string
	for _, outcome := range []string{"valid", "invalid", "unknown", "error"} {
		if count := h.Outcomes[outcome]; count > 0 {
			outcomes = append(outcomes, fmt.Sprint(humanize.Comma(int64(count)), " ", outcome))
		}
	}
	sentences := []string{fmt.Sprintf("Trials: %s. They made %s and met %s.",
		list(outcomes), english.Plural(t.Operations, "operation", ""), english.Plural(t.Steps, "fault", ""))}
	sentences = append(sentences, fmt.Sprintf("Workloads: %s. Faults: %s.", list(tested(h.Workloads)), list(tested(h.Faults))))
	if t.Seen > 0 {
		sentences = append(sentences, fmt.Sprintf("Faults struck at %d of the %d classes of signal that were seen.", t.Struck, t.Seen))
	}
	if never := NeverReached(h); len(never) > 0 && h.Verdict != "invalid" { // that matters only where nothing was found
		const mostNamed = 10
		if more := len(never) - mostNamed; more > 1 {
			never = append(never[:mostNamed], fmt.Sprintf("and %d more", more))
		}
		sentences = append(sentences, "Never reached: "+list(never)+".")
	}
	if why := commonest(h.Troubles); len(why) > 0 {
		sentences = append(sentences, fmt.Sprintf("The commonest reason for no verdict, in %s: %s", english.Plural(h.Troubles[why[0]], "trial", ""), why[0]))
	}
	return sentences
}

func list(items []string) string {
	if len(items) == 0 {
		return "none"
	}
	return strings.Join(items, ", ")
}

func commonest(counts map[string]int) []string {
	keys := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(keys, func(a, b string) int { return counts[b] - counts[a] })
	return keys
}

// Title returns a finding's signature in words, such as "stale-read after a restart".
func Title(f *store.Finding) string {
	switch {
	case f.Kind == store.NoRecovery:
		return "a cluster that did not recover: " + f.Type
	case f.Kind == store.Crash:
		return "a crash of " + f.Type
	case f.Alone:
		return f.Type + " after a restart of a lone node"
	case f.AfterRestart:
		return f.Type + " after a restart"
	}
	return f.Type
}

// Recurrence says when a finding was made, and how often it comes again.
func Recurrence(f *store.Finding) string {
	text := fmt.Sprintf("Found after %.1f s, and in %s in all.", f.Seconds, english.Plural(f.Trials, "trial", ""))
	if f.Replays == 0 {
		return text + " It has not been replayed."
	}
	return fmt.Sprintf("%s With %s, it came again in %d of %s.", text, f.Case, f.Recurred, english.Plural(f.Replays, "replay", ""))
}
