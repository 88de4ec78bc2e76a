package txn

import (
	"fmt"
	"slices"
	"strings"
)

// oneOf checks an option that has a few names to choose from.
func oneOf[T ~string](option string, name T, known ...T) error {
	if slices.Contains(known, name) {
		return nil
	}
	names := make([]string, len(known))
	for i, k := range known {
		names[i] = string(k)
	}
	return fmt.Errorf("unknown %s %.60q: choose from %s", option, name, strings.Join(names, ", "))
}

// within checks an option that is a number. NaN is within no range.
func within[T int | float64](option string, n, least, most T) error {
	if least <= n && n <= most {
		return nil
	}
	return fmt.Errorf("the %s must be from %v to %v, not %v", option, least, most, n)
}
