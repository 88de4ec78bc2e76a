package cli_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A background is a run in a folder and a process group of its own.
type background struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

// startRun starts a long run, and returns once its history shows text.
func startRun(t *testing.T, text string, env []string, args ...string) *background {
	t.Helper()
	b := &background{Cmd: exec.Command("faultline", append([]string{"run", "--time-limit", "5m"}, args...)...)}
	b.Dir, b.Stdout, b.Stderr = t.TempDir(), &b.stdout, &b.stderr
	b.Env = append(append(os.Environ(), "TMPDIR="+b.Dir), env...)
	b.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := b.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Process.Kill() })
	eventually(t, "the history shows "+text, func() bool {
		history, _ := os.ReadFile(filepath.Join(b.Dir, "store", "latest", "history.jsonl"))
		return bytes.Contains(history, []byte(text))
	})
	return b
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatal("it never came about that", what)
		}
	}
}

// processes counts those that have the run's folder in their environment, as all of its own do.
func (b *background) processes() (n int) {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		if env, _ := os.ReadFile(file); bytes.Contains(env, []byte("TMPDIR="+b.Dir)) {
			n++
		}
	}
	return n
}

func (b *background) leftNothing() bool {
	scratch, _ := filepath.Glob(filepath.Join(b.Dir, "faultline-*", "*", "*"))
	return b.processes() == 0 && len(scratch) == 0
}

func TestKilledRunLeavesNothingAndCanBeChecked(t *testing.T) {
	for _, lab := range []string{"on", "off"} {
		b := startRun(t, `"confirmed":true`, []string{"FAULTLINE_LAB=" + lab}, "--servers", "--nemesis", "pause", "--nemesis-interval", "1")
		if n := b.processes(); n != 8 && runtime.GOOS == "linux" {
			t.Errorf("found %d processes, for a supervisor, a worker, three agents and three servers", n)
		}
		_ = b.Process.Kill()
		eventually(t, "nothing is left", b.leftNothing)
		_ = b.Wait()

		path := filepath.Join(b.Dir, "store", "latest", "history.jsonl")
		history, err := os.ReadFile(path)
		if err != nil || os.WriteFile(path, history[:len(history)-10], 0o644) != nil {
			t.Fatal(err)
		}
		if out, err := exec.Command("faultline", "check", filepath.Dir(path)).CombinedOutput(); err != nil || !bytes.Contains(out, []byte("did not finish")) {
			t.Errorf("%v\n%s", err, out)
		}
	}
}

func TestInterruptHealsAndChecks(t *testing.T) {
	b := startRun(t, `"confirmed":true`, nil, "--servers", "--nemesis", "pause", "--nemesis-interval", "1")
	_ = syscall.Kill(-b.Process.Pid, syscall.SIGINT) // a terminal signals the whole group
	err := b.Wait()
	if out := b.stdout.String(); err != nil || !strings.HasPrefix(out, "valid") || !strings.Contains(out, "was interrupted") || !b.leftNothing() {
		t.Errorf("%v\n%s%s", err, out, &b.stderr)
	}
}

func TestSecondInterruptQuits(t *testing.T) {
	b := startRun(t, `"ok"`, nil, "--servers", "--nemesis", "none", "--bug", "hang", "--request-timeout", "5m")
	for range 2 {
		_ = b.Process.Signal(os.Interrupt)
		time.Sleep(500 * time.Millisecond)
	}
	if code := codeOf(b.Wait()); code != 255 || !strings.Contains(b.stderr.String(), "interrupted twice") {
		t.Errorf("exit %d\n%s", code, &b.stderr)
	}
	eventually(t, "nothing is left", b.leftNothing)
}
