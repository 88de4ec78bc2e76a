package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/faultline/faultline/check"
)

// hostNames has a client that gives its host's name for every ID.
const hostNames = `
start: [{server: [sleep, 600]}]
ready: {command: ["true"]}
workloads: [unique-ids]
faults: [none]
flags: {time-limit: 2}
client:
  command:
    - sh
    - -c
    - |
      value='{"version": 1, "workloads": ["unique-ids"]}'
      while IFS=:, read -r _ id _; do echo "{\"id\": $id, \"value\": $value}"; value="\"$(uname -n)\""; done
`

func TestRemoteAgents(t *testing.T) {
	if !inLab(t) {
		return
	}
	h := startAgents(t)
	const stale = "--reads serializable --nemesis partition-one --time-limit 5 --seed 1"
	for _, args := range []string{stale, stale + " --client-over-rpc"} {
		if r := run(t, h.control(args), check.Invalid); r.Anomalies[0].Type != "stale-read" || !r.Faults[0].Confirmed {
			t.Errorf("%s: %+v under %+v", args, r.Anomalies[0], r.Faults)
		}
	}
	// The clients on the nodes are spared the kills, and what cuts the control off does not reach them.
	cmd := h.control("-client-over-rpc -w set --nemesis partition-one,kill,pause,power-loss,delay,loss,clock --cut-clients --time-limit 14 --seed 1")
	run(t, cmd, check.Valid)
	for _, name := range []string{"run.json", "plan.yaml", "nodes/n3/etcd.log"} {
		if text, err := os.ReadFile(filepath.Join(cmd.Dir, "store/latest", name)); err != nil || strings.Contains(string(text), secret) {
			t.Errorf("%s is missing, or holds the secret: %v", name, err)
		}
	}

	cmd = h.control("db.yaml --client-over-rpc")
	must(t, os.WriteFile(filepath.Join(cmd.Dir, "db.yaml"), []byte(hostNames), 0o644))
	if r := run(t, cmd, check.Invalid); len(r.Anomalies[0].Elements) != 3 {
		t.Errorf("want each host's name as an ID, got %v", r.Anomalies[0].Elements)
	}

	cmd = h.control("-gorgon-rpc-password wrong -w getset")
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 255 || !strings.Contains(string(out), "same secret") || !strings.Contains(string(out), "warning") {
		t.Errorf("%v\n%s", cmd.ProcessState, out)
	}
}

func TestAgentsHealWithoutTheirControl(t *testing.T) {
	if !inLab(t) {
		return
	}
	h := startAgents(t)
	plan := filepath.Join(t.TempDir(), "plan.yaml")
	must(t, os.WriteFile(plan, []byte("system: etcd\nsettings: {time-limit: 600}\nsteps: [{fault: partition, at: 0, for: 600, shape: one, nodes: [n2]}]"), 0o644))
	// A killed control's sockets close. A stopped one just falls silent, as one behind a dead link would.
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		cmd := h.control("--plan " + plan)
		h.startUntil(cmd, "n2 cut off")
		var reach []string
		for _, from := range h.Nodes {
			for _, to := range h.Nodes {
				if from != to && h.reaches(from, to, 2380) {
					reach = append(reach, from.Name+">"+to.Name)
				}
			}
		}
		if got := fmt.Sprint(reach); got != "[n1>n3 n3>n1]" || !h.reaches(h.Nodes[0], h.Nodes[1], 9090) || h.healed() {
			t.Fatalf("during the partition, these reach each other: %s; or an agent's port is cut", got)
		}
		must(t, syscall.Kill(-cmd.Process.Pid, signal))
		for start := time.Now(); !h.healed(); time.Sleep(100 * time.Millisecond) {
			if time.Since(start) > time.Minute {
				t.Fatalf("the nodes were not healed after %v", signal)
			}
		}
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	}

	cmd := h.control("--plan " + plan)
	h.startUntil(cmd, "n2 cut off")
	must(t, h.Nodes[2].Kill(t.Context(), "agent"))
	_ = cmd.Wait()
	dir := filepath.Join(cmd.Dir, "store/latest")
	failure, _ := os.ReadFile(filepath.Join(dir, "failure.txt"))
	history, _ := os.ReadFile(filepath.Join(dir, "history.jsonl"))
	log, _ := os.ReadFile(filepath.Join(dir, "nodes/n1/etcd.log"))
	if cmd.ProcessState.ExitCode() != 255 || !strings.Contains(string(failure), "n3: its agent is gone") || len(history) == 0 || len(log) == 0 {
		t.Errorf("after an agent's death: %v, %s, and %d and %d bytes of history and log", cmd.ProcessState, failure, len(history), len(log))
	}
}

func TestAgentNeedsASecret(t *testing.T) {
	for _, args := range []string{"agent --listen 127.0.0.1:0", "-gorgon-rpc-port 0 -replicas 2 rpc --listen 127.0.0.1", "run --nodes 127.0.0.1:1"} {
		cmd := command(t, false, args)
		cmd.Env = append(os.Environ(), "FAULTLINE_SECRET=")
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 254 || !strings.Contains(string(out), "needs a secret") {
			t.Errorf("%s: %v\n%s", args, cmd.ProcessState, out)
		}
	}
}
