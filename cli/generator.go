package cli

import (
	"github.com/spf13/pflag"

	"github.com/faultline/faultline/txn"
	"github.com/faultline/faultline/workload"
)

// declareWorkloads declares the stock workloads' flags.
func declareWorkloads(f *pflag.FlagSet, opts *workload.Options) {
	declareGenerator(f, &opts.Txns)
}

// declareGenerator declares the flags that shape random transactions, which run and simulate share.
func declareGenerator(f *pflag.FlagSet, opts *txn.GeneratorOptions) {
	f.IntVar(&opts.KeyCount, "key-count", 10, "how many keys transactions use at a time")
	f.StringVar((*string)(&opts.KeyDist), "key-dist", string(txn.Exponential), "how they choose among those: uniform, exponential or zipf")
	f.IntVar(&opts.MaxTxnLength, "max-txn-length", 4, "the most micro-ops in a transaction")
	f.IntVar(&opts.MaxWritesPerKey, "max-writes-per-key", 256, "how many writes a key takes before a new key replaces it")
}
