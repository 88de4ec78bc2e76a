package agent

import (
	"fmt"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"slices"
	"syscall"
)

// roleVar marks a copy of the program that is to be an agent, with its connection as descriptor 3.
const roleVar = "FAULTLINE_AGENT"

// canSpawn is set once it is known that a copy of this program would come to ServeIfAsked.
var canSpawn bool

// atExit has f called when the control has gone, once the node's processes have been killed and
// before its folder is removed. The caller holds mu.
func (a *Agent) atExit(f func()) { a.undo = append(a.undo, f) }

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
		for _, undo := range slices.Backward(a.undo) {
			undo()
		}
		_ = os.RemoveAll(a.setup.Dir)
	}
	os.Exit(0)
}
