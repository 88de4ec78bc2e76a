package main

import (
	"os"
	"strings"
	"testing"

	"github.com/faultline/faultline/check"
)

// TestRealCluster erases the Couchbase Server on each host that it is given.
func TestRealCluster(t *testing.T) {
	nodes := os.Getenv("FAULTLINE_COUCHBASE_NODES")
	if nodes == "" {
		t.Skip("this needs three hosts that have Couchbase Server and run faultline agent: set FAULTLINE_COUCHBASE_NODES=a,b,c and FAULTLINE_SECRET")
	}
	for _, fault := range []string{"none", "kill", "graceful-failover", "hard-failover"} {
		run(t, command(t, false, "run couchbase --replicas 2 --durability persistMajority --time-limit 30 --nodes "+nodes+" --nemesis "+fault), check.Valid)
	}
}

func TestGorgonsScenarios(t *testing.T) {
	for _, system := range []string{"etcd", "postgres", "couchbase"} {
		out, err := command(t, false, "list "+system+" -gorgon-match *~GetSet*").Output()
		want := strings.ReplaceAll("@\n@~kill\n@~partition\n@~graceful-failover\n@~hard-failover\n", "@", system+"~getset")
		if err != nil || string(out) != want {
			t.Errorf("%v\n%s", err, out)
		}
	}
	if out, err := command(t, false, "list couchbase --match *~*Failover*").Output(); err != nil || strings.Count(string(out), "\n") != 2 {
		t.Errorf("%v\n%s", err, out)
	}
	cmd := command(t, false, "-user me -pass word -replicas=2 -durability majority -gorgon-concurrency 8 run couchbase")
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 254 || !strings.Contains(string(out), "--nodes must name hosts") {
		t.Errorf("%v\n%s", cmd.ProcessState, out)
	}
}
