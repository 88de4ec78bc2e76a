package cluster_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/faultline/faultline/cluster"
)

// A watchedNode is one node, on a disk that can lose power.
type watchedNode struct {
	*cluster.Node
	t *testing.T
}

func startWatched(t *testing.T) watchedNode {
	t.Parallel()
	c, err := cluster.Start(t.Context(), cluster.Options{Nodes: 1})
	if err != nil {
		t.Fatal(err)
	}
	n := watchedNode{c.Nodes[0], t}
	t.Cleanup(func() { n.must(c.Close()) })
	if err := n.MountDisk(t.Context()); err != nil {
		t.Skip(err)
	}
	n.must(n.SyncDisk(t.Context()))
	return n
}

func (n watchedNode) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func strictShell(name, script string) cluster.Process {
	return cluster.Process{Name: name, Args: []string{"sh", "-ec", script}}
}

func (n watchedNode) sh(script string) {
	n.t.Helper()
	n.must(n.Run(n.t.Context(), strictShell("sh", script)))
}

// until returns what is observed, up to the first observation that is wanted.
func (n watchedNode) until(wanted func(cluster.Observation) bool) (all []cluster.Observation) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), time.Minute)
	defer cancel()
	for !slices.ContainsFunc(all, wanted) {
		seen, err := n.Observe(ctx)
		n.must(err)
		all = append(all, seen...)
	}
	return all
}

func fired(o cluster.Observation) bool { return len(o.Fired) > 0 }

// holdThirdSync starts a server that syncs three lines one by one, and returns once the last sync is held.
func (n watchedNode) holdThirdSync() {
	trigger := cluster.FileTrigger{ID: 1, File: "wal/*", Op: "fsync", Nth: 3, MaxHold: time.Hour}
	n.must(n.Watch(n.t.Context(), cluster.Watch{Logs: true, Triggers: []cluster.FileTrigger{trigger}}))
	n.must(n.Start(n.t.Context(), strictShell("server", `mkdir -p db/wal
		for i in 1 2 3; do echo $i >>other; sync other; printf $i >>db/wal/log; sync db/wal/log; done
		echo all synced; exec sleep 600`)))
	n.until(fired)
}

func TestHeldCallOfAKilledProcessIsNeverMade(t *testing.T) {
	n := startWatched(t)
	n.holdThirdSync()
	n.sh(`[ $(cat db/wal/log) = 123 ]`)
	_, err := n.LosePower(t.Context(), cluster.Outage{})
	n.must(err)
	n.sh(`[ $(cat db/wal/log) = 12 ]`)
}

func TestHeldCallGoesOnWhenItsTriggerIsWithdrawn(t *testing.T) {
	n := startWatched(t)
	n.holdThirdSync()
	n.must(n.Watch(t.Context(), cluster.Watch{Logs: true}))
	n.until(func(o cluster.Observation) bool { return o.Line == "all synced" })
	_, err := n.LosePower(t.Context(), cluster.Outage{})
	n.must(err)
	n.sh(`[ $(cat db/wal/log) = 123 ]`)
}

func TestHeldProcessCanBePaused(t *testing.T) {
	n := startWatched(t)
	trigger := cluster.FileTrigger{ID: 1, File: "log", Op: "write", Nth: 1, MaxHold: time.Hour}
	n.must(n.Watch(t.Context(), cluster.Watch{Triggers: []cluster.FileTrigger{trigger}}))
	n.must(n.Start(t.Context(), strictShell("server", "echo 1 >log; exec sleep 600")))
	n.until(fired)
	n.must(n.Pause(t.Context()))
}

func TestTriggerKeepsItsCountThroughAPowerLoss(t *testing.T) {
	n := startWatched(t)
	n.must(n.Watch(t.Context(), cluster.Watch{Triggers: []cluster.FileTrigger{{ID: 7, File: "*", Op: "create", Nth: 2}}}))
	n.sh("touch first")
	_, err := n.LosePower(t.Context(), cluster.Outage{})
	n.must(err)
	n.sh("touch second third")
	if seen := n.until(fired); len(seen) != 1 || seen[0].Path != "second" || seen[0].Fired[0] != 7 {
		t.Errorf("%+v", seen)
	}
}

func TestEveryOperationAndNewLineIsObserved(t *testing.T) {
	n := startWatched(t)
	n.sh("echo too early")
	n.must(n.Watch(t.Context(), cluster.Watch{Logs: true, Files: true}))
	n.sh("mkdir d; echo 1 >d/a; sync d/a .; mv d/a b; truncate -s 1 b; fallocate -l 9 b; rm b; printf 'in two'; sleep 0.05; echo ' parts'")
	var got []string
	for _, o := range n.until(func(o cluster.Observation) bool { return o.Line != "" }) {
		got = append(got, o.Op+" "+o.Path+o.Line)
	}
	// Some versions of fallocate sync the file.
	got = slices.DeleteFunc(got, func(s string) bool { return s == "fsync b" })
	want := []string{"create d", "create d/a", "write d/a", "fsync d/a", "fsync .", "rename b", "truncate b", "allocate b", "remove b", " in two parts"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestATriggerAlsoHoldsTheLaterCallsThatMatchIt(t *testing.T) {
	n := startWatched(t)
	n.sh("touch first second")
	trigger := cluster.FileTrigger{ID: 1, File: "*", Op: "write", Nth: 1, MaxHold: time.Hour}
	n.must(n.Watch(t.Context(), cluster.Watch{Files: true, Triggers: []cluster.FileTrigger{trigger}}))
	n.must(n.Start(t.Context(), strictShell("server", "echo 1 >>first & sleep 0.1; echo 2 >>second; exec sleep 600")))
	n.until(func(o cluster.Observation) bool { return o.Op == "write" && len(o.Fired) == 0 })
	n.must(n.Kill(t.Context(), ""))
	n.must(n.Watch(t.Context(), cluster.Watch{}))
	n.sh("test ! -s first && test ! -s second")
}

// As a node's process, the test binary writes "new" to a file through a mapping, and flushes that.
func init() {
	path := os.Getenv("WRITE_MAPPED")
	if path == "" {
		return
	}
	f, openErr := os.OpenFile(path, os.O_RDWR, 0)
	page, mapErr := unix.Mmap(int(f.Fd()), 0, 3, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	copy(page, "new")
	if err := errors.Join(openErr, mapErr, unix.Msync(page, unix.MS_SYNC)); err != nil {
		panic(err)
	}
	time.Sleep(time.Hour)
}

func TestAKillLosesNoMappedPageAndLeavesNoErrorBehind(t *testing.T) {
	n := startWatched(t)
	n.sh("printf old >index")
	trigger := cluster.FileTrigger{ID: 1, File: "index", Op: "write", Nth: 1, MaxHold: time.Hour}
	n.must(n.Watch(t.Context(), cluster.Watch{Triggers: []cluster.FileTrigger{trigger}}))
	n.must(n.Start(t.Context(), cluster.Process{Name: "server", Args: []string{cluster.Self}, Env: []string{"WRITE_MAPPED=index"}}))
	n.until(fired)
	n.must(n.Kill(t.Context(), ""))
	n.must(n.Watch(t.Context(), cluster.Watch{}))
	n.sh("sync index")
	_, err := n.LosePower(t.Context(), cluster.Outage{})
	n.must(err)
	n.sh("[ $(cat index) = new ]")
}
