package isolation

// Implies reports whether l forbids all that other does. An unknown level implies nothing.
func (l Level) Implies(other Level) bool {
	stronger, err := levelNamed(string(l))
	weaker, otherErr := levelNamed(string(other))
	return err == nil && otherErr == nil && stronger.covers(weaker.rule)
}
