package hunt

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/faultline/faultline/internal/format/store"
)

// A bug that is easy to hit ends every trial early, and so hides the others. The hunt looks for a setting under
// which it has never come, and uses that more often. A value that is not the remedy is ruled out by the next hit,
// and each trial that is spared speaks for its own.

// discounted counts some trials, of which those that ended early count for little.
func discounted(trials, short int) float64 { return float64(trials) - 0.7*float64(short) }

// noteHindrance records a trial that ended at a violation or an error of some sort.
func (h *hunt) noteHindrance(sort string, d *draft) {
	hindrance := h.record.Hindrances[sort]
	if hindrance == nil {
		hindrance = new(store.Hindrance)
		h.record.Hindrances[sort] = hindrance
	}
	workload := choiceOf(h.record.Workloads, d.workload.name)
	workload.Short++
	if len(d.faults) == 0 {
		workload.CalmShort++
	}
	hindrance.Workloads = counted(hindrance.Workloads, d.workload.name)
	for _, setting := range d.tuned {
		hindrance.Settings = counted(hindrance.Settings, setting)
	}
}

// noteSpared records a trial that ran to its end.
func (h *hunt) noteSpared(d *draft) {
	for _, hindrance := range h.record.Hindrances {
		if hindrance.Workloads[d.workload.name] == 0 {
			continue
		}
		for _, setting := range d.tuned {
			hindrance.Spared = counted(hindrance.Spared, setting)
		}
	}
}

// drawRemedies returns the settings that a trial is to prefer. The more of its workload's trials a hindrance has
// ended, the likelier it is to get them.
func (h *hunt) drawRemedies(d *draft) map[string]bool {
	remedies := map[string]bool{}
	trials := choiceOf(h.record.Workloads, d.workload.name).Trials
	for _, sort := range slices.Sorted(maps.Keys(h.record.Hindrances)) {
		hindrance := h.record.Hindrances[sort]
		share := float64(hindrance.Workloads[d.workload.name]) / float64(trials+1)
		if !chance(d.rng, min(4*share, 0.9)) {
			continue
		}
		var candidates []string
		for _, t := range d.workload.tunables {
			for _, value := range t.Values {
				if setting := settingName(tunableName(t), value); hindrance.Settings[setting] == 0 && t.Flag != nodesFlag {
					candidates = append(candidates, setting)
				}
			}
		}
		// Until a trial is spared, each tries a few. Then it tries one, or those that came with the remedy would never
		// be ruled out, and they can switch off what other bugs need.
		tried := 1
		if len(hindrance.Spared) == 0 {
			tried = 3
		}
		for range min(tried, len(candidates)) {
			remedies[weighted(d.rng, candidates, func(setting string) float64 { return promise(hindrance, setting) })] = true
		}
	}
	return remedies
}

// promise says how likely a setting is to be the remedy, beside others that have not been ruled out.
func promise(hindrance *store.Hindrance, setting string) float64 {
	const enough = 30
	odds := math.Pow(3, float64(min(hindrance.Spared[setting], enough)))
	if strings.HasSuffix(setting, settingName("", "0")) { // to switch something off is the likeliest remedy
		odds *= 20
	}
	return odds
}
