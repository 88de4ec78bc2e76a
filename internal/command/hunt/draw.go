package hunt

import (
	"math"
	"math/rand/v2"
	"time"
)

// weighted returns one of the items at random, each as often as its weight says.
func weighted[T any](rng *rand.Rand, items []T, weight func(T) float64) T {
	// Each item runs a race, at the speed of its weight.
	return lowest(items, func(item T) float64 { return rng.ExpFloat64() / weight(item) })
}

// leastTried gives each item the same share as weighted does, but leaves little to luck: the heaviest come first,
// and one that is behind its share comes soon.
func leastTried[T any](rng *rand.Rand, items []T, tries, weight func(T) float64) T {
	return lowest(items, func(item T) float64 { return turnOf(rng, tries(item), weight(item)) })
}

// turnOf is lowest for the item that should come next.
func turnOf(rng *rand.Rand, tries, weight float64) float64 {
	return (tries + 0.25 + rng.Float64()) / weight
}

func lowest[T any](items []T, score func(T) float64) (best T) {
	var least float64
	for i, item := range items {
		if s := score(item); i == 0 || s < least {
			best, least = item, s
		}
	}
	return best
}

func oneOf[T any](rng *rand.Rand, items ...T) T { return items[rng.IntN(len(items))] }

func chance(rng *rand.Rand, share float64) bool { return rng.Float64() < share }

// anyScale returns a number from low to high, with each order of magnitude as likely.
func anyScale(rng *rand.Rand, low, high float64) float64 {
	return low * math.Pow(max(high/low, 1), rng.Float64())
}

func anyTime(rng *rand.Rand, low, high time.Duration) time.Duration {
	return time.Duration(anyScale(rng, float64(low), float64(high))).Round(time.Millisecond)
}
