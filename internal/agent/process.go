package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Process is a program to run on the node.
type Process struct {
	Name      string
	Args, Env []string
	// Once marks a program that is meant to end, and is never restarted.
	Once bool
}

// An Exit says how a process ended. Status is empty while it runs.
type Exit struct {
	Process, Status string
	Success         bool
}

type process struct {
	Process
	pid     int // 0 once it has ended
	stopped bool
	exit    Exit
}

// inherited is all of the user's environment that a server sees. The rest may hold secrets,
// proxies, or settings meant for another instance of the same server.
var inherited = []string{"PATH", "LD_LIBRARY_PATH", "JAVA_HOME", "LANG", "TZ"}

// Start starts a process in the data folder, with its output going to its log.
func (a *Agent) Start(spec Process, _ *None) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(spec.Args) == 0 || !filepath.IsLocal(spec.Name) || filepath.Base(spec.Name) != spec.Name {
		return fmt.Errorf("a process needs a plain name and a command, not %q and %q", spec.Name, spec.Args)
	}
	old := a.named(spec.Name)
	if old != nil && old.pid != 0 {
		return fmt.Errorf("%s is already running", spec.Name)
	}
	p := &process{Process: spec}
	if err := a.launch(p); err != nil {
		return err
	}
	a.processes = append(slices.DeleteFunc(a.processes, func(q *process) bool { return q == old }), p)
	return nil
}

func (a *Agent) named(name string) *process {
	if i := slices.IndexFunc(a.processes, func(p *process) bool { return p.Name == name }); i >= 0 {
		return a.processes[i]
	}
	return nil
}

func (a *Agent) launch(p *process) error {
	log, err := os.OpenFile(a.setup.logFile(p.Name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.Args[0], p.Args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = a.setup.DataDir(), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = []string{"HOME=" + cmd.Dir, "TMPDIR=" + a.setup.Dir}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, p.Env...)
	if err := cmd.Start(); err != nil {
		return err
	}
	p.pid, p.stopped, p.exit = cmd.Process.Pid, false, Exit{}
	return cmd.Process.Release() // reap waits for it
}

// reapInBackground waits for every child, and as pid 1 for every orphan: a zombie server would keep
// its successor from starting.
func (a *Agent) reapInBackground() {
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, syscall.SIGCHLD)
	go func() {
		for range changed {
			a.mu.Lock()
			a.reap()
			a.mu.Unlock()
		}
	}()
}

func (a *Agent) reap() {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WUNTRACED, nil)
		if pid <= 0 {
			return
		}
		i := slices.IndexFunc(a.processes, func(p *process) bool { return p.pid == pid })
		if i < 0 {
			continue
		}
		p := a.processes[i]
		if p.stopped = status.Stopped(); p.stopped {
			continue
		}
		if !a.setup.Lab {
			_ = syscall.Kill(-pid, syscall.SIGKILL) // later, the group's number could be a stranger's
		}
		p.pid, p.exit = 0, Exit{p.Name, fmt.Sprintf("exit status %d", status.ExitStatus()), status == 0}
		if status.Signaled() {
			p.exit.Status = "signal: " + status.Signal().String()
		}
		if !p.Once && !a.killed {
			a.crashes = append(a.crashes, p.exit)
		}
	}
}

// Status says whether, and how, the named process has ended.
func (a *Agent) Status(name string, exit *Exit) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.named(name)
	if p == nil {
		return fmt.Errorf("no process is named %s", name)
	}
	*exit = p.exit
	return nil
}

// signalAll signals every process on the node, and reports whether there was one.
func (a *Agent) signalAll(sig syscall.Signal) bool {
	// Servers such as PostgreSQL leave their process group. To pid 1, -1 is just its own namespace.
	if a.setup.Lab && os.Getpid() == 1 {
		return syscall.Kill(-1, sig) == nil
	}
	found := false
	for _, p := range a.processes {
		if p.pid != 0 {
			_ = syscall.Kill(-p.pid, sig)
			found = true
		}
	}
	return found
}

// Kill kills the named process, or all of them if name is empty, and waits until they are gone.
// It fails if there was nothing to kill.
func (a *Agent) Kill(name string, _ *None) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reap() // a process that died before now is still a crash
	if name == "" {
		if !a.signalAll(syscall.SIGKILL) {
			return errNothingRuns
		}
		a.killed = true
		return a.await("end", func() bool { return !a.signalAll(0) })
	}
	pids := a.find(name)
	if len(pids) == 0 {
		return fmt.Errorf("no running process is named %q", name)
	}
	a.killed = true
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	return a.await("end", func() bool {
		return !slices.ContainsFunc(a.find(name), func(pid int) bool { return slices.Contains(pids, pid) })
	})
}

var errNothingRuns = errors.New("no process is running")

// find returns the process that was started under name or, failing that, the node's processes whose
// program is called that. It goes by command lines, since forked servers share one short name.
func (a *Agent) find(name string) (pids []int) {
	if p := a.named(name); p != nil && p.pid != 0 {
		return []int{p.pid}
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || !a.owns(pid) {
			continue
		}
		line, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "cmdline"))
		program, _, _ := strings.Cut(string(line), "\x00")
		if program != "" && filepath.Base(program) == name || strings.HasPrefix(program+" ", name+" ") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (a *Agent) owns(pid int) bool {
	if a.setup.Lab {
		return pid != 1
	}
	group, err := syscall.Getpgid(pid)
	return err == nil && group > 0 && slices.ContainsFunc(a.processes, func(p *process) bool { return p.pid == group })
}

// Restart starts each process that is meant to be running and is not.
func (a *Agent) Restart(_ None, _ *None) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reap()
	a.killed = false
	for _, p := range a.processes {
		if p.pid == 0 && !p.Once {
			if err := a.launch(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// Pause stops every process, and waits until they have stopped. It fails if there is none.
func (a *Agent) Pause(_ None, _ *None) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.reap(); !a.signalAll(syscall.SIGSTOP) {
		return errNothingRuns
	}
	return a.await("stop", func() bool {
		return !slices.ContainsFunc(a.processes, func(p *process) bool { return p.pid != 0 && !p.stopped })
	})
}

// Resume lets every process go on.
func (a *Agent) Resume(_ None, _ *None) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.signalAll(syscall.SIGCONT)
	for _, p := range a.processes {
		p.stopped = false
	}
	return nil
}

// await waits for a signal to have its effect. That can take as long as a write to the disk.
func (a *Agent) await(verb string, done func() bool) error {
	const patience = 10 * time.Second
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		if a.reap(); done() {
			return nil
		}
	}
	return fmt.Errorf("a process did not %s within %v", verb, patience)
}
