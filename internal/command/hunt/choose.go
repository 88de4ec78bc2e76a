package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/internal/command/answer"
	"github.com/faultline/faultline/internal/command/trial"
	"github.com/faultline/faultline/internal/format/store"
)

// A draft is a trial's choices, as they are made.
type draft struct {
	rng      *rand.Rand
	settings trial.Settings
	workload workload
	faults   []string
	// tuned has each tunable that was changed, as the record names it.
	tuned []string
	// store is the trial's own, from the hunt's folder.
	store string
}

// describe returns a trial's scenario, the settings that are not their defaults, and what it showed.
func (d *draft) describe(a *answer.Answer) string {
	changed := slices.Clone(d.tuned)
	if d.settings.Has("rate") {
		changed = append(changed, settingName("rate", d.settings.Value("rate")))
	}
	return fmt.Sprintf("%s, %s: %s", a.Result.Scenario, strings.Join(append(changed, english.Plural(len(a.Result.Faults), "step", "")), ", "), a.Summary())
}

const (
	// usualInterval is long enough for an election, in a system that gives no nemesis-interval of its own.
	usualInterval = 1500 * time.Millisecond
	// The random strategy has Jepsen's times.
	randomLength, randomInterval = time.Minute, 10 * time.Second
	checkLimit                   = 20 * time.Second
)

// choose draws the next trial. The caller holds mu.
func (h *hunt) choose(ctx context.Context) (d *draft, t *trial.Trial, err error) {
	h.record.Drawn++
	rng := h.randFor(h.record.Drawn)
	const draws = 50 // a system can refuse a mix of values that it takes singly
	for range draws {
		d = &draft{rng: rng, store: fmt.Sprint("trial-", h.record.Drawn)}
		t, err = h.draw(ctx, d)
		if err == nil {
			h.noteDrawn(d)
			return d, t, nil
		}
	}
	return nil, nil, err
}

// randFor gives each trial of each shard choices of its own.
func (h *hunt) randFor(number int) *rand.Rand {
	shard := uint64(h.shard.Index % max(h.shard.Of, 1))
	mixer := rand.NewPCG(h.record.Seed, shard<<32|uint64(number))
	return rand.New(rand.NewPCG(mixer.Uint64(), mixer.Uint64()))
}

func (h *hunt) draw(ctx context.Context, d *draft) (*trial.Trial, error) {
	d.workload = h.drawWorkload(d.rng)
	d.settings = h.space.given.With("workload", d.workload.name).WithSeed(d.rng.Uint64N(1_000_000))
	d.settings = d.settings.With("store", filepath.Join(h.dir, d.store))
	if h.strategy == guided {
		h.drawTunables(d)
	}
	o, err := h.space.system.Offer(d.settings)
	if err != nil {
		return nil, err
	}
	if err := h.drawFaults(d, h.space.faultsOf(ctx, o)); err != nil {
		return nil, err
	}
	if len(d.faults) > 0 && traits[d.faults[0]].needsRoom && h.strategy == guided && chance(d.rng, 0.75) {
		d.tune(nodesFlag, "5")
	}
	o, err = h.space.offerWith(ctx, d.settings, d.faults)
	if err != nil {
		return nil, err
	}
	if o.Suite.System != nil && !d.settings.Has(nodesFlag) { // their number can depend on the faults, which a replay may lack
		d.settings = d.settings.With(nodesFlag, fmt.Sprint(o.Nodes))
	}
	if h.strategy == random {
		d.settings = withDefault(d.settings, "time-limit", randomLength)
		d.settings = withDefault(d.settings, "nemesis-interval", randomInterval)
		return h.build(d.settings)
	}

	// A long limit leaves the system's own interval as it is.
	usual, err := h.space.system.Build(d.settings.With("time-limit", "1h"))
	if err != nil {
		return nil, err
	}
	interval := cmp.Or(usual.Test.FaultInterval, usualInterval)
	h.drawLoad(d, &usual.Test)
	d.settings = withDefault(d.settings, "time-limit", h.drawLength(d.rng, interval))
	t, err := h.build(d.settings)
	if err == nil && len(d.faults) > 0 {
		t.Test.FaultInterval = interval
		h.guide(t, d, o)
	}
	return t, err
}

func withDefault(settings trial.Settings, flag string, value any) trial.Settings {
	if settings.Has(flag) {
		return settings
	}
	return settings.With(flag, fmt.Sprint(value))
}

// build returns a trial that stops at its first violation, and whose check is bounded.
func (h *hunt) build(settings trial.Settings) (*trial.Trial, error) {
	// The hunt's --verbose gives a line for each trial. A run's would add an order of its operations to each result.
	t, err := h.space.system.Build(settings.With("verbose", ""))
	if err != nil {
		return nil, err
	}
	t.Test.FailFast = true
	t.Test.Limits.Timeout = cmp.Or(t.Test.Limits.Timeout, checkLimit)
	// Its settings alone would not give its steps again.
	t.Test.Command = planCommand(filepath.Join(t.Test.Store, store.LatestLink))
	return t, nil
}

// guide has a policy choose the trial's steps.
func (h *hunt) guide(t *trial.Trial, d *draft, o *trial.Offer) {
	allowed := allowance{spares: !t.IsRemote(), overlap: o.SurvivesOverlap()}
	first := &t.Test.Faults[0]
	allowed.files = h.space.hasDisks && !slices.ContainsFunc(t.Test.Faults, takesTurns) && !traitOf(*first).harmless
	if allowed.files {
		first.Prepare = withDisks(first.Prepare)
	}
	t.Test.Policy = newPolicy(&t.Test, d.rng, h.catalog, allowed).next
}

// withDisks also puts the nodes on the disk layer, which shows what they do to their files.
func withDisks(prepare func(context.Context, *cluster.Cluster) error) func(context.Context, *cluster.Cluster) error {
	return func(ctx context.Context, c *cluster.Cluster) error {
		for _, n := range c.Nodes {
			if err := n.MountDisk(ctx); err != nil {
				return err
			}
		}
		if prepare == nil {
			return nil
		}
		return prepare(ctx, c)
	}
}

// drawWorkload favours those with more to vary, which have more to search.
func (h *hunt) drawWorkload(rng *rand.Rand) workload {
	tries := func(w workload) float64 {
		c := choiceOf(h.record.Workloads, w.name)
		return discounted(c.Trials, c.Short)
	}
	return leastTried(rng, h.space.workloads, tries, func(w workload) float64 { return float64(1 + w.own) })
}

// discounted counts some trials, of which those that a violation cut short count for little. They cost little, and
// another bug can come only in a trial in which the easy one is late.
func discounted(trials, short int) float64 { return float64(trials) - 0.7*float64(short) }

// drawTunables changes a few of the tunables in most trials, since the defaults are what users run, and a
// workload's were chosen to find bugs. In the rest it changes most of them.
func (h *hunt) drawTunables(d *draft) {
	share := oneOf(d.rng, 0.1, 0.25, 0.6)
	for _, t := range d.workload.tunables {
		name := tunableName(t)
		for _, value := range t.Values {
			choiceOf(h.record.Settings, settingName(name, value))
		}
		switch {
		case name == nodesFlag:
			h.drawNodes(d, t.Values)
		case len(t.Values) > 0 && chance(d.rng, share):
			d.tune(name, oneOf(d.rng, t.Values...))
		}
	}
}

const nodesFlag = "nodes"

// drawNodes draws one of the counts, or "" for the usual one.
func (h *hunt) drawNodes(d *draft, counts []string) {
	tries := map[string]float64{"": float64(h.record.Drawn)}
	for _, count := range counts {
		tries[count] = float64(choiceOf(h.record.Settings, settingName(nodesFlag, count)).Trials)
		tries[""] -= tries[count]
	}
	d.tune(nodesFlag, leastTried(d.rng, append([]string{""}, counts...), func(count string) float64 { return tries[count] }, nodesWeight))
}

// nodesWeight favours the usual cluster, and the smallest that can lose a node. Then come the small ones, since a
// trial costs as much as its nodes do.
func nodesWeight(text string) float64 {
	if text == "" || text == "3" {
		return 2
	}
	count, _ := strconv.Atoi(text)
	return 1 / float64(max(count, 1))
}

// tune gives a tunable a value, if the workload has that one.
func (d *draft) tune(name, value string) {
	for _, t := range d.workload.tunables {
		if tunableName(t) == name && slices.Contains(t.Values, value) {
			d.settings = d.settings.WithTunable(t, value)
			d.tuned = slices.DeleteFunc(d.tuned, func(setting string) bool { return strings.HasPrefix(setting, settingName(name, "")) })
			d.tuned = append(d.tuned, settingName(name, value))
		}
	}
}

func settingName(tunable, value string) string { return tunable + "=" + value }

// drawFaults gives a trial up to three faults. Some guided trials have none, and spend their time on clients that race.
func (h *hunt) drawFaults(d *draft, faults []faultline.Fault) error {
	for _, f := range faults {
		choiceOf(h.record.Faults, f.Name)
	}
	switch {
	case len(faults) == 0 && h.space.namesFaults && !strings.EqualFold(h.space.given.Value("nemesis"), trial.NoFaults):
		return errors.New("none of the faults that --nemesis names suits the system")
	case len(faults) == 0:
	case h.strategy == random:
		for _, i := range d.rng.Perm(len(faults))[:min(1+d.rng.IntN(3), len(faults))] {
			d.faults = append(d.faults, faults[i].Name)
		}
	case h.space.namesFaults || !h.drawCalm(d):
		d.faults = h.mixFaults(d.rng, faults)
	}
	d.settings = d.settings.With("nemesis", cmp.Or(strings.Join(d.faults, ","), trial.NoFaults))
	return nil
}

// drawCalm reports whether a trial is to have no fault. Those are few, since they cost several times what others do.
func (h *hunt) drawCalm(d *draft) bool {
	const faultyShare = 11.0
	calmShare := 1.0
	// One server has no replication to break, so more of its bugs are races. A workload with nothing to vary has few.
	if h.space.isOneServer && d.workload.own > 0 {
		calmShare = 2 * faultyShare
	}
	// The more a workload has to vary, the more can go wrong with no fault, and so the sooner it has such a trial.
	c := choiceOf(h.record.Workloads, d.workload.name)
	faulty := c.Trials - c.Calm + d.workload.own
	return turnOf(d.rng, discounted(c.Calm, c.CalmShort), calmShare) <= turnOf(d.rng, float64(faulty), faultyShare)
}

// mixFaults returns a fault to lead a trial, and perhaps one to go with it. Most trials have maintenance too, which
// costs the clients nothing, and gives the others rare moments to strike at.
func (h *hunt) mixFaults(rng *rand.Rand, faults []faultline.Fault) []string {
	first := leastTried(rng, faults,
		func(f faultline.Fault) float64 { return float64(choiceOf(h.record.Faults, f.Name).Led) },
		func(f faultline.Fault) float64 { return traitOf(f).first })
	mix := []string{first.Name}
	var partners []faultline.Fault
	var harmless []string
	for _, f := range faults {
		switch {
		case f.Name == first.Name, takesTurns(f) && !takesTurns(first): // an aimed step can fire at any time
		case traitOf(f).harmless:
			harmless = append(harmless, f.Name)
		default:
			partners = append(partners, f)
		}
	}
	if len(partners) > 0 && chance(rng, 0.4) {
		mix = append(mix, weighted(rng, partners, func(f faultline.Fault) float64 { return traitOf(f).second }).Name)
	}
	if chance(rng, 0.65) {
		mix = append(mix, harmless...)
	}
	return mix
}

// drawLoad scales the usual rate and clients. Races need many requests, but a quiet cluster costs little, and
// reaches states that a busy one passes by.
func (h *hunt) drawLoad(d *draft, usual *faultline.Test) {
	rate, clients := oneOf(d.rng, 0.04, 0.04, 0.1, 0.1, 0.2, 0.2, 0.4, 1), oneOf(d.rng, 0.5, 1, 1, 3)
	if len(d.faults) == 0 {
		rate, clients = 4, oneOf(d.rng, 1.0, 3, 3)
	}
	if usual.Rate != faultline.Unlimited {
		const leastRate = 10
		d.settings = withDefault(d.settings, "rate", max(math.Round(usual.Rate*rate), min(usual.Rate, leastRate)))
	}
	least := min(usual.Concurrency, max(2*usual.Nodes, 2))
	d.settings = withDefault(d.settings, "concurrency", max(int(float64(usual.Concurrency)*clients), least))
}

// drawLength keeps a cluster for longer where it is slow to start. Now and then a trial is much longer, for the
// bugs that need a timer to run out or a file to fill.
func (h *hunt) drawLength(rng *rand.Rand, interval time.Duration) time.Duration {
	const longestAtFirst, longestUsual = 10 * time.Second, 90 * time.Second
	length := min(3*interval, max(longestAtFirst, h.elapsed()/2)) // so that a shallow bug shows soon
	if len(h.record.Overheads) > 0 {
		length = max(length, min(3*slices.Min(h.record.Overheads), longestUsual))
	}
	for 8*length < min(h.elapsed(), time.Hour) && chance(rng, 0.2) {
		length *= 2
	}
	return length.Round(100 * time.Millisecond)
}

// choiceOf returns an entry of the record, which it adds if that is new.
func choiceOf(choices map[string]*store.Choice, name string) *store.Choice {
	if choices[name] == nil {
		choices[name] = new(store.Choice)
	}
	return choices[name]
}
