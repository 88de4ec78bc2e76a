package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/faultline/faultline/cluster"
)

// docker stands in for the engine. The image's root is the folder in which it is called.
const docker = `#!/bin/sh
echo "$*" >>calls
case "$*" in
  build*) cmp faultline "$(command -v faultline)" && mkdir -p store && echo sha256:0 ;;
  *" exec -T control /faultline "*) shift 9; set -a; . ./.env; exec ./faultline "$@" ;;
esac
`

// The agents run compose.yaml's commands, and up.sh runs as it is on a fourth host.
func TestDeployedCommands(t *testing.T) {
	if !inLab(t) {
		return
	}
	cmd := command(t, false, "deploy compose --dir here")
	must(t, cmd.Run())
	dir, bin := filepath.Join(cmd.Dir, "here"), t.TempDir()
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		return string(text)
	}
	must(t, os.WriteFile(filepath.Join(bin, "docker"), []byte(docker), 0o755))
	for name, text := range map[string]string{
		"faultline":                      "a stale binary",
		"workloads/every-scenario.flags": "--reads serializable --nemesis partition-one\r\n--time-limit 5\r\n",
		"workloads/second.flags":         "--match 'etcd~getset'\n--time-limit 1\n",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	var compose struct {
		Services map[string]struct{ Command []string }
	}
	must(t, yaml.Unmarshal([]byte(read("compose.yaml")), &compose))
	h := startHosts(t, 4)
	for _, n := range h.Nodes[:3] {
		args := append([]string{"faultline"}, compose.Services[n.Name].Command...)
		must(t, n.Start(t.Context(), cluster.Process{Name: "agent", Args: args, Env: strings.Fields(read(".env"))}))
	}
	err := h.Nodes[3].Run(t.Context(), cluster.Process{Name: "up", Args: []string{filepath.Join(dir, "up.sh"), "--build"}, Env: []string{"PATH=" + bin + ":" + os.Getenv("PATH")}})
	if err == nil || !strings.Contains(err.Error(), "exit status 1)") {
		t.Fatalf("want the stale read's exit code, got %v", err)
	}
	listing, err := exec.Command("tar", "tzf", filepath.Join(dir, "files.tgz")).Output()
	reports := slices.DeleteFunc(strings.Fields(string(listing)), func(name string) bool { return filepath.Base(name) != "report.html" })
	if calls := read("calls"); err != nil || len(reports) != 2 || !strings.Contains(calls, "--no-cache") || !strings.HasSuffix(calls, "down --volumes\n") {
		t.Errorf("%v, with the reports %v, after\n%s", err, reports, calls)
	}
}
