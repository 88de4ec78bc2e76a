package agent

import "errors"

// A Drop discards the packets that come from one host, but for those to or from the open ports.
type Drop struct {
	From      string
	OpenPorts []int
}

// Filter replaces the node's drops, in one step.
func (a *Agent) Filter(drops []Drop, _ *None) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.setup.OwnsNetwork() {
		return errors.New("a node on loopback has no firewall of its own")
	}
	return setFilter(drops)
}
