package check

import (
	"fmt"
	"iter"

	"github.com/faultline/faultline/history"
)

var (
	wrongTotal        = flaw{"wrong-total", "wrong total"}
	negativeBalance   = flaw{"negative-balance", "negative balance"}
	nilBalance        = flaw{"nil-balance", "nil balance"}
	missingAccount    = flaw{"missing-account", "incomplete read"}
	unexpectedAccount = flaw{"unexpected-account", "unexpected account"}
)

// BankOptions describe a bank.
type BankOptions struct {
	// Total is the money in all the accounts together. If nil, it is that of the first read.
	Total *int64
	// NegativeBalances allows an account to be overdrawn.
	NegativeBalances bool
}

// Bank checks accounts that transfers move money between. A read returns a map from accounts to
// balances, or a list of balances. Transfers themselves are not examined.
//
// Every read must have the same accounts as the first, and an integer for each. They must add up to
// the total, and none may be negative.
func Bank(opts BankOptions) Checker {
	return scanner{model: "bank", functions: []string{"transfer", "read"}, judge: opts.judge}
}

type bankScan struct {
	*scan
	BankOptions
	// first is the read that gives the accounts, and the total unless that is an option.
	first *history.Op
	total sum
	// seen holds the latest read of each account.
	seen map[history.Value]*history.Op
}

func (o BankOptions) judge(sc *scan) (Result, error) {
	s := bankScan{scan: sc, BankOptions: o, seen: map[history.Value]*history.Op{}}
	reads := withOutcome(history.OK, s.byFunction["read"])
	if len(reads) == 0 {
		return untestedBecause("the accounts were never read"), nil
	}
	s.first = firstWholeRead(reads)
	for account, balance := range balances(s.first) {
		n, _ := balance.Int()
		s.total, s.seen[account] = s.total.plus(sumOf(n)), nil
	}
	if o.Total != nil {
		s.total = sumOf(*o.Total)
	}
	for _, read := range reads {
		if err := s.checkRead(read); err != nil || s.stopped(read) {
			return Result{}, err
		}
	}
	if len(s.seen) == 0 {
		return untestedBecause("no read found an account"), nil
	}

	r := Result{
		Verdict: Valid, Summary: "every read adds up to the total",
		Counts: map[string]int{"accounts": len(s.seen), "reads": len(reads)},
	}
	if o.Total == nil {
		r.Notes = []string{fmt.Sprintf("No total was given, so it is taken to be that of the first read, %s.", s.total)}
		if len(reads) == 1 {
			r.Notes = append(r.Notes, "There is no other read to compare that total with.")
		}
	}
	return r, nil
}

// firstWholeRead passes over reads that are empty or have a nil balance, if it can. Measured against
// one of those, every sound read would look wrong.
func firstWholeRead(reads []*history.Op) *history.Op {
	for _, read := range reads {
		whole := false
		for _, balance := range balances(read) {
			if whole = !balance.IsZero(); !whole {
				break
			}
		}
		if whole {
			return read
		}
	}
	return reads[0]
}

// balances yields a read's accounts and their balances. In a list, the accounts are 0, 1, 2 and so on.
func balances(read *history.Op) iter.Seq2[history.Value, history.Value] {
	if read.Output.IsMap() {
		return read.Output.Entries()
	}
	return func(yield func(account, balance history.Value) bool) {
		var account int64
		for balance := range read.Output.Items() {
			if !yield(history.Int(account), balance) {
				return
			}
			account++
		}
	}
}

func (s *bankScan) checkRead(read *history.Op) error {
	if v := read.Output; !v.IsMap() && !v.IsList() && !v.IsZero() {
		return history.Errorf(read.Complete.Line, "a read must return a map of accounts to balances, not %.60s", v)
	}
	var total sum
	found, summable := 0, true
	for account, balance := range balances(read) {
		if s.stopped(read) {
			return nil
		}
		if _, known := s.seen[account]; known {
			s.seen[account] = read
			found++
		} else {
			s.report(unexpectedAccount, func() (string, []*history.Op) { return s.explainAccount(account, read, s.first) }, account)
		}
		n, ok := balance.Int()
		total = total.plus(sumOf(n))
		switch {
		case balance.IsZero():
			summable = false
			s.reportBalance(nilBalance, read, account, balance)
		case !ok:
			return history.Errorf(read.Complete.Line, "a balance must be a 64-bit integer, but account %.60s has %.60s", account, balance)
		case n < 0 && !s.NegativeBalances:
			s.reportBalance(negativeBalance, read, account, balance)
		}
	}
	if found < len(s.seen) {
		missing := s.missingFrom(read, found)
		s.report(missingAccount, func() (string, []*history.Op) { return s.explainAccount(missing[0], s.first, read) }, missing...)
	}
	if summable && total != s.total {
		s.report(wrongTotal, func() (string, []*history.Op) { return s.explainTotal(read, total) })
	}
	return nil
}

// missingFrom returns the first few accounts that the read lacks. It looks no further than the read
// is long, or many short reads after one long one would take quadratic time.
func (s *bankScan) missingFrom(read *history.Op, found int) []history.Value {
	var missing []history.Value
	for account := range balances(s.first) {
		if s.seen[account] != read {
			missing = append(missing, account)
		}
		if len(missing) == min(maxElements, len(s.seen)-found) {
			break
		}
	}
	return missing
}

func (s *bankScan) reportBalance(kind flaw, read *history.Op, account, balance history.Value) {
	s.report(kind, func() (string, []*history.Op) {
		return fmt.Sprintf("#%d read a balance of %s in account %.60s.", read.Invoke.Index, balance, account), []*history.Op{read}
	}, account)
}

func (s *bankScan) explainAccount(account history.Value, has, lacks *history.Op) (string, []*history.Op) {
	return fmt.Sprintf("#%d found account %.60s, but #%d did not.", has.Invoke.Index, account, lacks.Invoke.Index),
		[]*history.Op{has, lacks}
}

func (s *bankScan) explainTotal(read *history.Op, total sum) (string, []*history.Op) {
	summary := fmt.Sprintf("The balances that #%d read add up to %s", read.Invoke.Index, total)
	if s.Total != nil {
		return fmt.Sprintf("%s, not %s.", summary, s.total), []*history.Op{read}
	}
	return fmt.Sprintf("%s, but those of #%d add up to %s.", summary, s.first.Invoke.Index, s.total), []*history.Op{read, s.first}
}
