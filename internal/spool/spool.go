// Package spool holds a history of any length: in memory if it fits, and otherwise in a temporary file.
//
// The file has the operations in blocks, in order of invocation. It has no name, so it goes when its process does.
package spool

import (
	"iter"
	"slices"
	"sort"

	"github.com/faultline/faultline/history"
)

// A History is one of any length. Only Block may be called from several goroutines at once.
type History struct {
	// Sample is the whole history, if that fits in memory. Otherwise it lacks most of the operations, and
	// keeps only the first ones, and the first of each function and outcome.
	Sample *history.History
	Sizes  Sizes

	// file is nil if Sample is whole.
	file   *file
	blocks []block
	// late has the operations that were still under way when their blocks were written, by their invocations.
	late map[int]history.Op
	// from and to are the places of the operations that this is a view of.
	from, to int
	size     int64
	tally    history.Tally
	// recent has the blocks that At has read.
	recent map[int][]history.Op
}

// A block is some operations in the file.
type block struct {
	offset int64
	length int
	// first is the place of its first operation, and invoked that one's index.
	first, count, invoked int
	// size is what its operations take in memory.
	size int64
	// troubled is set if one of them is not simply OK.
	troubled bool
}

// Of returns a history that is in memory.
func Of(h *history.History) *History { return &History{Sample: h, to: len(h.Ops)} }

// IsWhole reports whether the Sample has every operation.
func (h *History) IsWhole() bool { return h.file == nil }

// Len counts the operations.
func (h *History) Len() int { return h.to - h.from }

// Size is what the operations would take in memory, if they are not there.
func (h *History) Size() int64 { return h.size }

// Tally counts the operations of a history that is no Slice.
func (h *History) Tally() history.Tally {
	if h.IsWhole() {
		return h.Sample.Tally()
	}
	return h.tally
}

// Slice returns a view of some of the operations, for Len, All and Troubled.
func (h *History) Slice(from, to int) *History {
	if h.IsWhole() {
		part := *h.Sample
		part.Ops = part.Ops[from:to]
		return Of(&part)
	}
	part := *h
	part.from, part.to = h.from+from, h.from+to
	return &part
}

// All yields the operations. Each may be overwritten once the next has come.
func (h *History) All() iter.Seq[*history.Op] { return h.each(false) }

// Troubled yields those of All that did not succeed, or that have an error.
func (h *History) Troubled() iter.Seq[*history.Op] { return h.each(true) }

func isTroubled(op *history.Op) bool { return op.Outcome != history.OK || !op.Error.IsZero() }

func (h *History) each(onlyTroubled bool) iter.Seq[*history.Op] {
	return func(yield func(*history.Op) bool) {
		for ops := range h.batches(onlyTroubled) {
			for i := range ops {
				if (!onlyTroubled || isTroubled(&ops[i])) && !yield(&ops[i]) {
					return
				}
			}
		}
	}
}

func (h *History) batches(onlyTroubled bool) iter.Seq[[]history.Op] {
	return func(yield func([]history.Op) bool) {
		if h.IsWhole() {
			yield(h.Sample.Ops)
			return
		}
		var ops []history.Op
		for i, b := range h.blocks {
			if b.first+b.count <= h.from || b.first >= h.to || onlyTroubled && !b.troubled {
				continue
			}
			ops = h.Block(ops[:0], i)
			if !yield(ops[max(h.from-b.first, 0):min(h.to-b.first, b.count)]) {
				return
			}
		}
	}
}

// At returns the operation at a place.
func (h *History) At(place int) *history.Op {
	if h.IsWhole() {
		return &h.Sample.Ops[place]
	}
	place += h.from
	i := sort.Search(len(h.blocks), func(i int) bool { return h.blocks[i].first > place }) - 1
	if h.recent[i] == nil {
		const mostRecent = 100
		if h.recent == nil || len(h.recent) >= mostRecent {
			h.recent = map[int][]history.Op{}
		}
		h.recent[i] = h.Block(nil, i)
	}
	return &h.recent[i][place-h.blocks[i].first]
}

// Place returns that of the first operation to be invoked at an index or later, or else Len.
func (h *History) Place(index int) int {
	return sort.Search(h.Len(), func(place int) bool { return h.At(place).Invoke.Index >= index })
}

// Blocks counts the blocks of a history that is not whole.
func (h *History) Blocks() int { return len(h.blocks) }

// BlockSize is what a block's operations take in memory.
func (h *History) BlockSize(i int) int64 { return h.blocks[i].size }

// BlockStart is the index at which a block's first operation was invoked.
func (h *History) BlockStart(i int) int { return h.blocks[i].invoked }

// Block appends a block's operations. If they cannot be read they are blank, and Err says why.
func (h *History) Block(ops []history.Op, i int) []history.Op {
	b := h.blocks[i]
	ops = slices.Grow(ops, b.count)[:len(ops)+b.count]
	added := ops[len(ops)-b.count:]
	text, ok := h.file.read(b.offset, b.length)
	if !ok {
		clear(added)
		return ops
	}
	for i := range added {
		op := &added[i]
		text = decode(text, op)
		if op.Outcome == history.Invoke {
			*op = h.late[op.Invoke.Index]
		}
	}
	return ops
}

// Err returns the first error in using the file. After one, nothing that was learned from the history can be trusted.
func (h *History) Err() error {
	if h.IsWhole() {
		return nil
	}
	return h.file.failure()
}

// Close frees the file, which the history may share with others. It does nothing for nil.
func (h *History) Close() {
	if h != nil && !h.IsWhole() {
		_ = h.file.Close() // nothing in it is kept
	}
}
