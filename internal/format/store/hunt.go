package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"
)

// The files of a hunt's folder, which is in HuntsDir. Each trial has a store of its own beside them.
const (
	HuntFile     = "hunt.json"
	HuntPageFile = "hunt.html"
)

// A Hunt is hunt.json: what a hunt found, and all that it needs to go on. Its paths are from the hunt's folder.
type Hunt struct {
	Format  int       `json:"format"`
	Version string    `json:"version"`
	System  string    `json:"system"`
	Started time.Time `json:"started"`
	Seed    uint64    `json:"seed"`
	// Command has the flags that shape its trials. Only a hunt with the same can resume it.
	Command []string `json:"command"`

	Verdict string `json:"verdict"`
	Summary string `json:"summary"`
	// Unfinished is set while it runs, and stays if it is killed.
	Unfinished bool    `json:"unfinished,omitempty"`
	Seconds    float64 `json:"seconds"`
	// Drawn counts the trials that began, and Trials those that ran long enough to have an outcome.
	Drawn  int `json:"drawn"`
	Trials int `json:"trials"`
	// Outcomes counts the trials that were valid, invalid or unknown, and those that ended in an error.
	Outcomes map[string]int `json:"outcomes"`
	// Troubles counts the reasons for the last two.
	Troubles   map[string]int `json:"troubles"`
	Operations int            `json:"operations"`
	Findings   []*Finding     `json:"findings"`
	// Kept has the stores of the last trials of each outcome that found nothing.
	Kept map[string][]string `json:"kept"`

	// These have an entry for all that could be chosen. A setting is a tunable as it is typed: set a=1.
	Workloads map[string]*Choice `json:"workloads"`
	Faults    map[string]*Choice `json:"faults"`
	Settings  map[string]*Choice `json:"settings"`
	// LeftOut says why some faults could not be.
	LeftOut map[string]string `json:"left_out"`
	Classes []*SignalClass    `json:"classes"`
	// Overheads are the times that the last trials took to start, to recover and to be checked.
	Overheads []time.Duration `json:"overheads"`
}

// A Choice counts the trials that were given a workload, a fault or a setting.
type Choice struct {
	Trials int `json:"trials"`
	// Tested are those that had a verdict and, for a fault, in which clients met it.
	Tested int `json:"tested"`
	// Short are those of a workload that a violation ended, Calm those with no fault, and CalmShort those that were both.
	Short     int `json:"short,omitempty"`
	Calm      int `json:"calm,omitempty"`
	CalmShort int `json:"calm_short,omitempty"`
	// Led counts the trials in which a fault was the first, and Steps its steps that clients met.
	Led   int `json:"led,omitempty"`
	Steps int `json:"steps,omitempty"`
}

// A SignalClass is a sort of signal that a hunt has seen. Its first four fields are those of a trigger.
type SignalClass struct {
	Kind string `json:"kind"`
	Role string `json:"role,omitempty"`
	Op   string `json:"op,omitempty"`
	Text string `json:"text,omitempty"`
	// Trials counts those in which it was seen.
	Trials int `json:"trials"`
	// Aimed counts the steps of each fault that waited for it, and Struck those that it set off.
	Aimed  map[string]int `json:"aimed,omitempty"`
	Struck map[string]int `json:"struck,omitempty"`
}

// The kinds of [Finding].
const (
	Violation  = "violation"
	Crash      = "crash"
	NoRecovery = "no-recovery"
)

// A Finding is what some trials showed. Its Kind, Type, AfterRestart and Alone are its signature.
type Finding struct {
	Kind string `json:"kind"`
	Type string `json:"type"`
	// AfterRestart is set if a fault had restarted a node before the violation, and Alone if that was the only node of a
	// system that usually has more. Workloads are those that showed it.
	AfterRestart bool     `json:"after_restart,omitempty"`
	Alone        bool     `json:"alone,omitempty"`
	Workloads    []string `json:"workloads"`
	// Seconds is how long the hunt had run when it was first found. Dir is that run, and Summary what it showed.
	Seconds float64 `json:"seconds"`
	Dir     string  `json:"dir"`
	Summary string  `json:"summary"`
	// Trials counts those that showed it. Others has the runs of a few more.
	Trials int      `json:"trials"`
	Others []string `json:"others,omitempty"`
	// Plan is the smallest that is known to show it, and Case says what that has. It recurred in so many of its Replays.
	Plan     string `json:"plan"`
	Case     string `json:"case,omitempty"`
	Recurred int    `json:"recurred"`
	Replays  int    `json:"replays"`
}

// ReadHunt reads the record of the hunt in dir.
func ReadHunt(dir string) (*Hunt, error) {
	h := new(Hunt)
	if err := ReadJSON(dir, HuntFile, h); err != nil {
		return nil, err
	}
	var err error
	switch {
	case h.Format != Format:
		err = fmt.Errorf("this hunt is in format %d, and this faultline reads format %d", h.Format, Format)
	case slices.Contains(h.Findings, nil) || slices.Contains(h.Classes, nil) || hasNil(h.Workloads) || hasNil(h.Faults) || hasNil(h.Settings):
		err = errors.New("it has an entry that is null")
	default:
		return h, nil
	}
	return nil, &fs.PathError{Op: "read", Path: filepath.Join(dir, HuntFile), Err: err}
}

func hasNil[T any](entries map[string]*T) bool {
	return slices.Contains(slices.Collect(maps.Values(entries)), nil)
}
