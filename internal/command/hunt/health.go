package hunt

import (
	"time"

	"github.com/faultline/faultline"
)

// successes counts the operations that have succeeded in a trial.
type successes struct {
	total              int
	byFunction, byNode map[string]int
}

func (s *successes) add(ok faultline.Signal) {
	s.total++
	s.byFunction, s.byNode = counted(s.byFunction, ok.Op), counted(s.byNode, ok.Node)
}

// A recovery waits for a cluster to serve as it did before a fault: on each node that has served, and with each
// common function. Reads alone will not do, since a node may answer them without its peers.
type recovery struct {
	functions, nodes map[string]bool
	since, earliest  time.Duration
	// From its deadline on any success will do. From nodeDeadline on it waits for no node, since one can be slow to
	// come back, or may have left for good.
	deadline, nodeDeadline time.Duration
}

// awaitRecovery takes the time for an election. If the system survives overlap, it need not wait long for one node.
func (s *successes) awaitRecovery(now, interval time.Duration, overlap bool) *recovery {
	r := &recovery{functions: map[string]bool{}, nodes: map[string]bool{}, since: now, deadline: now + 5*interval}
	r.nodeDeadline = r.deadline
	if overlap {
		r.nodeDeadline = now + interval/2
	}
	for function, count := range s.byFunction {
		if count*5 >= s.total {
			r.functions[function] = true
		}
	}
	for node := range s.byNode {
		r.nodes[node] = true
	}
	return r
}

// endsWith notes a success, and reports whether the cluster has now recovered.
func (r *recovery) endsWith(ok faultline.Signal) bool {
	delete(r.functions, ok.Op)
	delete(r.nodes, ok.Node)
	if ok.Time >= r.nodeDeadline {
		clear(r.nodes)
	}
	serves := len(r.functions)+len(r.nodes) == 0
	return ok.Time >= r.earliest && (serves || ok.Time >= r.deadline)
}
