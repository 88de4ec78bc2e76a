// Package agent is the only code that touches a node: its processes, files and packets.
//
// The control reaches it by JSON-RPC, so every call takes and returns plain data, and none waits
// for long. In a lab the agent is the node's pid 1. When its connection closes, it ends the node's
// processes and removes its folder.
package agent

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/faultline/faultline/internal/lab"
)

// An Agent serves one node. Its exported methods are the calls.
type Agent struct {
	mu        sync.Mutex
	setup     Setup
	processes []*process
	crashes   []Exit
	killed    bool // between Kill and Restart, exits are expected
	logged    map[string]int64
	heard     map[string]bool
}

// None is the argument or reply of a call that has none.
type None struct{}

// Setup tells an agent which node it is.
type Setup struct {
	Name string
	// Dir is the node's own folder. Its data and logs are inside.
	Dir string
	// Lab is set if the agent was started with lab.NodeAttr. Hosts is then its /etc/hosts.
	Lab   bool
	Hosts string
}

// DataDir returns the folder in which the node's processes run.
func (s Setup) DataDir() string { return filepath.Join(s.Dir, "data") }

func (s Setup) logFile(process string) string { return filepath.Join(s.Dir, process+".log") }

// Init readies the node. It is the first call.
func (a *Agent) Init(s Setup, _ *None) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := os.MkdirAll(s.DataDir(), 0o700); err != nil {
		return err
	}
	if s.Lab {
		hosts := filepath.Join(s.Dir, "hosts")
		if err := os.WriteFile(hosts, []byte(s.Hosts), 0o644); err != nil {
			return err
		}
		if err := lab.EnterNode(s.Name, hosts); err != nil {
			return err
		}
		if err := a.listenForProbes(); err != nil {
			return err
		}
	}
	a.setup = s
	return nil
}

// A File is a file in the node's data folder, or a part of a log.
type File struct {
	Name string
	Data []byte
}

// WriteFile writes a file in the data folder, and the folders on the way to it.
func (a *Agent) WriteFile(f File, _ *None) error {
	root, err := os.OpenRoot(a.setup.DataDir())
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(f.Name), 0o700); err != nil {
		return err
	}
	return root.WriteFile(f.Name, f.Data, 0o600)
}

// News is what has happened on a node since the last Poll.
type News struct {
	Logs    []File
	Crashes []Exit
	// More is set if a log has more than fitted.
	More bool
}

const maxLogPart = 1 << 20

// Poll returns new output, and the processes that ended though no call ended them.
func (a *Agent) Poll(_ None, news *News) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range a.processes {
		data, err := readAt(a.setup.logFile(p.Name), a.logged[p.Name], maxLogPart)
		if err != nil {
			return err
		}
		if len(data) > 0 {
			a.logged[p.Name] += int64(len(data))
			news.Logs = append(news.Logs, File{p.Name + ".log", data})
			news.More = news.More || len(data) == maxLogPart
		}
	}
	news.Crashes, a.crashes = a.crashes, nil
	return nil
}

// Tail returns the last few kilobytes of each process's log.
func (a *Agent) Tail(_ None, logs *[]File) error {
	const size = 8 << 10
	a.mu.Lock()
	defer a.mu.Unlock()
	*logs = []File{}
	for _, p := range a.processes {
		name := a.setup.logFile(p.Name)
		info, err := os.Stat(name)
		if err != nil {
			return err
		}
		data, err := readAt(name, max(0, info.Size()-size), size)
		if err != nil {
			return err
		}
		*logs = append(*logs, File{p.Name, data})
	}
	return nil
}

func readAt(name string, offset, size int64) ([]byte, error) {
	f, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.NewSectionReader(f, offset, size))
}

// roleVar marks a copy of the program that is to be an agent, with its connection as descriptor 3.
const roleVar = "FAULTLINE_AGENT"

// canSpawn is set once it is known that a copy of this program would come to ServeIfAsked.
var canSpawn bool

// ServeIfAsked serves a node and exits, if this process was started as an agent. A program must
// call it before anything else if it is to call [Spawn].
func ServeIfAsked() {
	if canSpawn = true; os.Getenv(roleVar) == "" {
		return
	}
	a := &Agent{logged: map[string]int64{}, heard: map[string]bool{}}
	server := rpc.NewServer()
	if err := server.Register(a); err != nil {
		fmt.Fprintln(os.Stderr, "faultline agent:", err)
		os.Exit(1)
	}
	syscall.CloseOnExec(3)
	a.reapInBackground()
	server.ServeCodec(jsonrpc.NewServerCodec(os.NewFile(3, "control")))
	if a.setup.Dir != "" {
		_ = a.Kill("", nil)
		_ = os.RemoveAll(a.setup.Dir)
	}
	os.Exit(0)
}
