package history

// A Tally counts operations by outcome.
type Tally struct {
	OK   int `json:"ok"`
	Fail int `json:"fail"`
	Info int `json:"info"`
}

// Tally counts the history's operations.
func (h *History) Tally() (t Tally) {
	for i := range h.Ops {
		t.Add(h.Ops[i].Outcome)
	}
	return t
}

// Add counts one outcome. An Invoke is none.
func (t *Tally) Add(outcome Type) {
	switch outcome {
	case OK:
		t.OK++
	case Fail:
		t.Fail++
	case Info:
		t.Info++
	}
}

// Total is the number of operations.
func (t *Tally) Total() int { return t.OK + t.Fail + t.Info }
