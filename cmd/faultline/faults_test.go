package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/check"
)

func TestFailoverAndPowerLoss(t *testing.T) {
	const cutOff = "postgres -w set --nemesis partition-leader,hard-failover --nemesis-schedule once --time-limit 10"
	t.Parallel()
	for args, lost := range map[string]bool{
		"etcd -w getset --nemesis graceful-failover --time-limit 4": false,
		"etcd -w getset --nemesis hard-failover --time-limit 5":     false,
		"etcd -w set --nemesis power-loss --time-limit 7":           false,

		"postgres -w set --nemesis graceful-failover --replication async --time-limit 6": false,
		cutOff + " --replication async": true,
		// Commits time out as they wait for a replica, and nobody may read them before the failover.
		cutOff + " --replication sync -w getset --request-timeout 500ms": false,
		cutOff + " --replication sync":                                   false,

		"postgres -w set --nemesis power-loss --time-limit 6":                              false,
		"postgres -w set --nemesis power-loss --time-limit 6 --set synchronous_commit=off": true,
	} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			want := map[bool]check.Verdict{true: check.Invalid, false: check.Valid}[lost]
			if r := run(t, command(t, false, "run --seed 1 "+args), want); has(&r, "lost") != lost {
				t.Errorf("%.1000v", r.Anomalies)
			}
		})
	}
}

func TestMissingFsyncIsCaughtAndShrunk(t *testing.T) {
	t.Parallel()
	const args = "run etcd -w set --unsafe-no-fsync --nodes 1 --concurrency 1 --time-limit 3 --seed 1 --nemesis "
	run(t, command(t, false, args+"kill"), check.Valid)
	cmd := command(t, false, args+"pause,power-loss")
	if r := run(t, cmd, check.Invalid); !has(&r, "lost") {
		t.Fatalf("%.1000v", r.Anomalies)
	}
	shrink := exec.Command("faultline", "shrink", "store/latest", "--json")
	shrink.Dir = cmd.Dir
	out, err := shrink.Output()
	var shrunk struct{ Steps []faultline.Step }
	if json.Unmarshal(out, &shrunk) != nil || err != nil || len(shrunk.Steps) != 1 || shrunk.Steps[0].Fault != "power-loss" {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestNodeThatCannotRestartIsUnknown(t *testing.T) {
	cmd := command(t, false, "run etcd --binary ./once --nodes 1 --nemesis power-loss --time-limit 2 --recovery-timeout 5 --json")
	const script = "#!/bin/sh\nif ! mkdir started; then echo my data is corrupt; exit 1; fi\nexec faultline embedded etcd \"$2\"\n"
	must(t, os.WriteFile(filepath.Join(cmd.Dir, "once"), []byte(script), 0o755))
	out, _ := cmd.Output()
	skipIfUnavailable(t, string(out))
	var r faultline.Result
	if json.Unmarshal(out, &r) != nil || cmd.ProcessState.ExitCode() != 2 || !strings.Contains(r.RecoveryError, "my data is corrupt") {
		t.Errorf("%v\n%s", cmd.ProcessState, out)
	}
}

func TestEveryFault(t *testing.T) {
	t.Parallel()
	cmd := command(t, false, "run etcd -w getset --nemesis all --test-count 2 --time-limit 4 --seed 3 --keep-going --json")
	cmd.Env = append(os.Environ(), "FAULTLINE_LAB=off")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, _ := cmd.Output()
	var mixes []string
	for line := range strings.Lines(string(out)) {
		var r faultline.Result
		if err := json.Unmarshal([]byte(line), &r); err != nil || len(r.Anomalies) > 0 || len(r.Faults) == 0 {
			t.Fatalf("%v\n%s\n%s", err, line, &stderr)
		}
		mixes = append(mixes, r.Scenario)
	}
	if len(slices.Compact(mixes)) != 2 || !strings.Contains(stderr.String(), "Left out delay: links cannot be cut") ||
		!strings.Contains(stderr.String(), "Left out power-loss: n1: the node has no mounts of its own") {
		t.Errorf("ran %v\n%s", mixes, &stderr)
	}

	cmd = command(t, false, "run etcd --nemesis power-loss")
	cmd.Env = append(os.Environ(), "FAULTLINE_LAB=off")
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 254 || !strings.Contains(string(out), "use the lab") {
		t.Errorf("%v\n%s", cmd.ProcessState, out)
	}
}
