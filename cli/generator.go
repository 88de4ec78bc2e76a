package cli

import (
	"github.com/spf13/pflag"

	"github.com/faultline/faultline/txn"
	"github.com/faultline/faultline/workload"
)

// declareWorkloads declares the stock workloads' flags.
func declareWorkloads(f *pflag.FlagSet, opts *workload.Options) {
	declareGenerator(f, &opts.Txns)
	f.IntVar(&opts.Lock.AcquireLimit, "acquire-limit", 1, "how many `times` a lock's owner may hold it")
	f.BoolVar(&opts.Lock.Fencing, "fencing", false, "check a lock's fencing tokens")
	f.IntVar(&opts.Semaphore.Permits, "permits", 2, "a semaphore has `N` permits")
	f.Var(holdTime{(*seconds)(&opts.Lock.Hold), opts}, "hold-time", "how long a client keeps a lock or a permit (default: until its next turn)")
	f.BoolVar(&opts.Queue.AllowDuplicates, "allow-duplicates", false, "let a queue deliver an element twice")
}

// holdTime is one flag for both a lock's hold and a semaphore's.
type holdTime struct {
	*seconds
	opts *workload.Options
}

func (h holdTime) Set(text string) error {
	err := h.seconds.Set(text)
	h.opts.Semaphore.Hold = h.opts.Lock.Hold
	return err
}

// declareGenerator declares the flags that shape random transactions, which run and simulate share.
func declareGenerator(f *pflag.FlagSet, opts *txn.GeneratorOptions) {
	f.IntVar(&opts.KeyCount, "key-count", 10, "how many keys transactions use at a time")
	f.StringVar((*string)(&opts.KeyDist), "key-dist", string(txn.Exponential), "how they choose among those: uniform, exponential or zipf")
	f.IntVar(&opts.MaxTxnLength, "max-txn-length", 4, "the most micro-ops in a transaction")
	f.IntVar(&opts.MaxWritesPerKey, "max-writes-per-key", 256, "how many writes a key takes before a new key replaces it")
}
