package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"tickets": main}) }

func TestCommandLine(t *testing.T) {
	dir := t.TempDir()
	for _, tc := range []struct{ args, want string }{
		{"list", "tickets~take~damage-file"},
		{"run --time-limit 3 --nemesis-interval 1", "\nvalid  tickets~take~damage-file: linearizable"},
		{"run --time-limit 4 --nemesis-interval 1 --copies 1", "was taken already"},
		{"check store/latest", "invalid  tickets~take~damage-file: not linearizable"},
		{"report store/latest", "report.html"},
		{"completion bash", "complete -o default -F __start_tickets tickets"},
	} {
		cmd := exec.Command("tickets", strings.Fields(tc.args)...)
		cmd.Dir = dir
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), tc.want) {
			t.Errorf("%s: want %q in\n%s", tc.args, tc.want, out)
		}
	}
}
