package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/faultline/faultline/internal/lab"
)

// A Client calls an agent that runs on this machine.
type Client struct {
	rpc *rpc.Client
	cmd *exec.Cmd
}

// Spawn starts a copy of this program as an agent, in new namespaces if inLab.
func Spawn(inLab bool) (*Client, error) {
	if !canSpawn {
		return nil, errors.New("to start a cluster, main or TestMain must begin with cluster.Main")
	}
	exe, err := os.Executable()
	if err != nil {
		return nil, err
	}
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := &exec.Cmd{
		Path: exe, Args: []string{exe, "agent"}, Env: append(os.Environ(), roleVar+"=1"),
		Stderr: os.Stderr, ExtraFiles: []*os.File{theirs},
		// In a group of its own, it is spared the terminal's Ctrl-C, and lives to heal its node.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if inLab {
		cmd.SysProcAttr = lab.NodeAttr()
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting an agent: %w", err), conn.Close())
	}
	return &Client{jsonrpc.NewClient(conn), cmd}, nil
}

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	// A child that inherited our end would keep the agent from seeing it close.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "agent")
	defer file.Close()
	ours, err = net.FileConn(file)
	return ours, os.NewFile(uintptr(fds[1]), "control"), err
}

// Pid returns the agent's process id.
func (c *Client) Pid() int { return c.cmd.Process.Pid }

// callTimeout is far longer than any call takes.
const callTimeout = 30 * time.Second

// Call calls the named method of the [Agent]. reply may be nil.
func (c *Client) Call(ctx context.Context, method string, args, reply any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errors.New("its agent does not answer"))
	defer cancel()
	select {
	case call := <-c.rpc.Go("Agent."+method, args, reply, nil).Done:
		if _, refused := errors.AsType[rpc.ServerError](call.Error); call.Error != nil && !refused {
			return fmt.Errorf("its agent is gone: %w", call.Error)
		}
		return call.Error
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close ends the node, and waits until it is gone.
func (c *Client) Close() error {
	_ = c.rpc.Close()
	stuck := time.AfterFunc(callTimeout, func() { _ = c.cmd.Process.Kill() })
	defer stuck.Stop()
	return c.cmd.Wait()
}
