package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/faultline/faultline/check"
)

func TestRedisExample(t *testing.T) {
	if _, err := exec.LookPath("redis-sentinel"); err != nil || exec.Command("/usr/bin/python3", "-c", "import redis").Run() != nil {
		t.Skip("this needs Redis: sudo apt-get install redis-server redis-sentinel python3-redis")
	}
	file, err := filepath.Abs("../../examples/redis/redis.yaml")
	if err != nil {
		t.Fatal(err)
	}
	t.Parallel()
	redis := func(args string) *exec.Cmd {
		cmd := command(t, false, "run "+args)
		cmd.Args = append(cmd.Args, file)
		return cmd
	}
	run(t, redis("--nemesis none --time-limit 2"), check.Valid)
	run(t, redis("--nemesis none --time-limit 2 -w counter"), check.Valid)
	if r := run(t, redis("--seed 1"), check.Invalid); r.Anomalies[0].Type != "lost" {
		t.Errorf("%+v", r.Anomalies[0])
	}
}

func TestTutorial(t *testing.T) {
	for _, program := range []string{"memcached", "python3"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("this needs Memcached and Python: sudo apt-get install memcached python3")
		}
	}
	t.Parallel()
	page, err := os.ReadFile("../../docs/first-test.md")
	must(t, err)
	for args, want := range map[string]check.Verdict{"": check.Valid, "--nemesis kill": check.Invalid} {
		cmd := command(t, false, "run memcached.yaml --time-limit 4 "+args)
		for language, name := range map[string]string{"yaml": "memcached.yaml", "python": "client.py"} {
			_, text, _ := strings.Cut(string(page), "```"+language+"\n")
			text, _, _ = strings.Cut(text, "```")
			must(t, os.WriteFile(filepath.Join(cmd.Dir, name), []byte(text), 0o644))
		}
		run(t, cmd, want)
	}
}
