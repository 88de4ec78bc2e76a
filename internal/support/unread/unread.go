// Package unread has the rule that a history tests nothing if most of its writes could have been lost unnoticed.
// The check of a whole history and the check in pieces share it, so that they agree.
package unread

import "fmt"

// LongHistory is how many writes make a history too long to have been written by hand. A shorter
// history is taken as it is, however little of it was read.
const LongHistory = 30

// The names of two of a result's counts, which add up over keys and pieces.
const (
	WritesCount = "writes"
	Count       = "unread_writes"
)

// Doubt returns why a result with these counts is not to be called valid, or "" if it can be.
func Doubt(counts map[string]int) string {
	writes, unread := counts[WritesCount], counts[Count]
	if writes < LongHistory || 2*unread <= writes {
		return ""
	}
	return fmt.Sprintf("no violation was found, but no read that succeeded came after %d of the %d writes", unread, writes)
}
