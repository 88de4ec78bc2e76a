package isolation

import (
	"fmt"
	"slices"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/history"
)

// explainFinding explains an anomaly that needs no cycle.
func (j *judge) explainFinding(p phenomenon, f finding) check.Anomaly {
	w := j.newWitness()
	a := check.Anomaly{Key: j.keys[j.mops[f.read].key].name}
	read := w.did(f.read)
	if f.other >= 0 {
		a.Elements = []history.Value{j.values[f.other]}
	}
	switch p {
	case unwrittenValue:
		value := j.values[f.read]
		if j.lists {
			value = slices.Collect(value.Items())[f.element]
		}
		a.Elements = []history.Value{value}
		a.Summary = fmt.Sprintf("%s, but no transaction wrote %s there.", read, brief(value))
	case duplicateElements:
		a.Summary = fmt.Sprintf("%s, which holds %s more than once. Only %s appended it.", read, j.what(f.other), w.who(f.other))
	case abortedRead:
		a.Summary = fmt.Sprintf("%s, but %s came from %s, which failed.", read, j.what(f.other), w.who(f.other))
	case intermediateRead:
		final := j.finalOf(j.onKey(j.writer(f.other), j.mops[f.other].key))
		a.Summary = fmt.Sprintf("%s, a state from the middle of %s, which went on from %s to %s.",
			read, w.who(f.other), j.what(f.other), j.what(final))
	case dirtyUpdate:
		a.Elements = append(a.Elements, j.values[f.third])
		a.Summary = fmt.Sprintf("%s on top of %s from %s, which failed: %s.", w.did(f.third), j.what(f.other), w.who(f.other), read)
	case futureRead:
		a.Summary = fmt.Sprintf("%s, but wrote %s there only afterwards.", read, j.what(f.other))
	case missedOwnWrite, changedRead:
		return j.explainInternal(f)
	case incompatibleOrder:
		if f.third == none {
			a.Elements = []history.Value{j.values[f.read], j.values[f.other]}
			a.Summary = fmt.Sprintf("%s, and %s read %s. Neither is a prefix of the other: %s.",
				read, w.who(f.other), j.what(f.other), divergence(j.values[f.read], j.values[f.other]))
		} else {
			a.Elements = []history.Value{j.values[f.third], j.values[f.other]}
			a.Summary = fmt.Sprintf("%s, where %s does not follow %s, although %s appended %[3]s and then %[2]s.",
				read, j.what(f.other), j.what(f.third), w.who(f.other))
		}
	case lostUpdate:
		a.Summary = fmt.Sprintf("%s and %s both read %s at %s, and both went on to write it, so neither saw the other's write.",
			w.who(f.other), w.who(f.read), j.what(f.read), j.where(f.read))
	case cyclicVersions, cyclicIfCommitted:
		assumption, earlier, later, _ := j.reason(pair{j.sighted(f.other), initial})
		clear(w.involved)
		a.Summary = fmt.Sprintf("%s. But nil is the first version of every key.", w.because(assumption, earlier, later))
		a.Summary += w.vouch(j.writer(j.sighted(f.other)))
	}
	return w.finish(a)
}

func divergence(a, b history.Value) string {
	as, bs := slices.Collect(a.Items()), slices.Collect(b.Items())
	i := 0
	for as[i] == bs[i] {
		i++
	}
	return fmt.Sprintf("element %d is %s in one and %s in the other", i+1, brief(as[i]), brief(bs[i]))
}

// explainInternal replays a transaction's writes to one key, with the faulty read and the earlier
// read that it contradicts, if that is the fault.
func (j *judge) explainInternal(f finding) check.Anomaly {
	m := &j.mops[f.read]
	var mops []microOp
	for _, at := range j.onKey(m.txn, m.key) {
		step := microOp{read, j.keys[m.key].name, j.values[at]}
		if j.mops[at].is(isWrite) {
			step.f = j.writeFunction()
		}
		if at == f.read || at == f.other || step.f != read && at > f.other && at < f.read {
			mops = append(mops, step)
		}
	}
	var p player
	p.play(mops[:len(mops)-1])
	a := p.explain(j.op(m.txn), mops, len(mops)-1)
	a.Mismatch.MicroOp = int(f.read - j.first[m.txn])
	return a
}
