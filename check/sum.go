package check

import (
	"math/big"
	"math/bits"
)

// A sum is a 128-bit integer, which no history's worth of int64s can overflow.
type sum struct {
	hi int64
	lo uint64
}

func sumOf(n int64) sum { return sum{n >> 63, uint64(n)} }

func (a sum) plus(b sum) sum {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return sum{a.hi + b.hi + int64(carry), lo}
}

func (a sum) minus(b sum) sum {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	return sum{a.hi - b.hi - int64(borrow), lo}
}

func (a sum) less(b sum) bool { return a.minus(b).hi < 0 }

func (a sum) String() string {
	n := big.NewInt(a.hi)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(a.lo)).String()
}
