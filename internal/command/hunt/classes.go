package hunt

import (
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/internal/format/store"
	"github.com/faultline/faultline/internal/support/flagvalue"
	"github.com/faultline/faultline/internal/support/lazy"
	"github.com/faultline/faultline/internal/support/secret"
)

// A catalog has the classes of signal that a hunt has seen. The trials that are running share it.
type catalog struct {
	// mu is the hunt's, since the classes are part of its record.
	mu     *sync.Mutex
	record *store.Hunt
	shard  flagvalue.Shard
	known  map[faultline.Trigger]*store.SignalClass
}

// maxClasses bounds the catalog, since a log can hold words that never come again.
const maxClasses = 3000

func newCatalog(mu *sync.Mutex, record *store.Hunt, shard flagvalue.Shard) *catalog {
	c := &catalog{mu: mu, record: record, shard: shard, known: map[faultline.Trigger]*store.SignalClass{}}
	for _, class := range record.Classes {
		c.known[triggerOf(class)] = class
	}
	return c
}

func triggerOf(class *store.SignalClass) faultline.Trigger {
	return faultline.Trigger{Kind: faultline.SignalKind(class.Kind), Node: class.Role, Op: class.Op, Text: class.Text}
}

// see notes that one more trial has seen a class. It returns nil if there is no room for it.
func (c *catalog) see(t faultline.Trigger) *store.SignalClass {
	c.mu.Lock()
	defer c.mu.Unlock()
	class := c.known[t]
	if class == nil {
		if len(c.known) >= maxClasses && !c.forgetOne() {
			return nil
		}
		class = &store.SignalClass{Kind: string(t.Kind), Role: t.Node, Op: t.Op, Text: t.Text}
		c.known[t] = class
		c.record.Classes = append(c.record.Classes, class)
	}
	class.Trials++
	return class
}

// forgetOne drops the oldest class that came in only one trial.
func (c *catalog) forgetOne() bool {
	i := slices.IndexFunc(c.record.Classes, func(class *store.SignalClass) bool { return class.Trials == 1 })
	if i < 0 {
		return false
	}
	delete(c.known, triggerOf(c.record.Classes[i]))
	c.record.Classes = slices.Delete(c.record.Classes, i, i+1)
	return true
}

// kindWeights favour the signals that mark a change of a node's state.
var kindWeights = map[faultline.SignalKind]float64{
	faultline.SignalFile: 8, faultline.SignalLog: 6, faultline.SignalOK: 2, faultline.SignalLeader: 1,
	faultline.SignalFail: 0.5, faultline.SignalInfo: 0.5, faultline.SignalConnect: 0.5,
}

// aim chooses the class that a step of the fault is to wait for: first its kind, and then the least tried of
// that kind. So a rare signal is struck as often as a common one. tries is called with mu held.
func (c *catalog) aim(rng *rand.Rand, fault string, among []*store.SignalClass, tries func(*store.SignalClass) float64) *store.SignalClass {
	c.mu.Lock()
	defer c.mu.Unlock()
	byKind := map[faultline.SignalKind][]*store.SignalClass{}
	var kinds []faultline.SignalKind
	for _, class := range among {
		kind := faultline.SignalKind(class.Kind)
		if byKind[kind] == nil {
			kinds = append(kinds, kind)
		}
		byKind[kind] = append(byKind[kind], class)
	}
	kind := weighted(rng, kinds, func(kind faultline.SignalKind) float64 { return kindWeights[kind] })
	class := leastTried(rng, byKind[kind], tries, c.share)
	class.Aimed = counted(class.Aimed, fault)
	return class
}

// share is a class's weight among those of its kind.
func (c *catalog) share(class *store.SignalClass) float64 {
	weight := 1.0
	if class.Role == faultline.Leader { // to strike there costs an election
		weight /= 2
	}
	// A shard takes its own classes first. It takes a few of the rest too, since their shard may never see them.
	if c.shard.Of > 1 && !c.shard.Has(int(crc32.ChecksumIEEE([]byte(class.Role+class.Op+class.Text))>>1)) {
		weight /= 10
	}
	return weight
}

// recurring returns the classes that more than one trial has seen, and that usable allows.
func (c *catalog) recurring(usable func(*store.SignalClass) bool) (classes []*store.SignalClass) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, class := range c.record.Classes {
		if class.Trials > 1 && usable(class) {
			classes = append(classes, class)
		}
	}
	return classes
}

// noteStruck counts the steps that a signal set off. The caller holds mu.
func (c *catalog) noteStruck(steps []faultline.Step) {
	for _, step := range steps {
		when := step.When
		when.Nth, when.Hold = 0, 0
		if class := c.known[when]; class != nil {
			class.Struck = counted(class.Struck, step.Fault)
		}
	}
}

func counted(counts map[string]int, key string) map[string]int {
	if counts == nil {
		counts = map[string]int{}
	}
	counts[key]++
	return counts
}

// classOf returns the class of a signal, if a step can wait for that. It is wider than the signal's own Class,
// which would tell 12ms from 12s, and the lines that differ only in their last details.
func classOf(s faultline.Signal) (class faultline.Trigger, ok bool) {
	const longestLine, mostNames = 200, 3
	if kindWeights[s.Kind] == 0 || s.Kind == faultline.SignalLog && isContinuation(s.Text) {
		return class, false
	}
	s.Text = secret.Mask(s.Text)
	class = s.Class()
	switch s.Kind {
	case faultline.SignalLog:
		class.Text = widen(class.Text)
		class.Text = strings.ToValidUTF8(class.Text[:min(len(class.Text), longestLine)], "")
	case faultline.SignalFile:
		names := strings.Split(widen(class.Text), "/")
		class.Text = strings.Join(names[max(len(names)-mostNames, 0):], "/")
	}
	return class, class.Validate() == nil
}

// isContinuation reports whether a line is indented, as those of a stack trace are.
func isContinuation(line string) bool { return strings.TrimLeft(line, " \t") != line }

// maskedWords matches a word that had a number in it, with any more such words that only punctuation joins to it.
var maskedWords = lazy.Regexp(`\pL*\*[\pL*]*([^\pL*/]+\pL*\*[\pL*]*)*`)

func widen(masked string) string { return maskedWords().ReplaceAllLiteralString(masked, "*") }

// maskNumbers drops from any line what the class of a log's line does.
func maskNumbers(line string) string {
	return widen(faultline.Signal{Kind: faultline.SignalLog, Text: line}.Class().Text)
}
