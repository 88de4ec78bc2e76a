package main

import (
	"os/exec"
	"path/filepath"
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
