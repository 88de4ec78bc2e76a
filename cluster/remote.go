package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/faultline/faultline/internal/agent"
	"github.com/faultline/faultline/internal/handshake"
	"github.com/faultline/faultline/internal/version"
)

// Agents are machines that each run faultline agent.
type Agents struct {
	// Hosts are names or IPv4 addresses, each with a port if it is not Port. The first is n1.
	Hosts []string
	// Port is 9090 by default.
	Port   int
	Secret string
}

type remoteNodes struct {
	addrs  []netip.AddrPort
	key    *handshake.Key
	noCuts error
}

// remote is nil unless UseAgents was called.
var remote *remoteNodes

// UseAgents has this process's clusters run on other machines, one cluster at a time. It is called
// once, before the first, by a program that is not in a lab: it must not begin with [Main].
func UseAgents(ctx context.Context, a Agents) (err error) {
	r := new(remoteNodes)
	for _, host := range a.Hosts {
		addr, err := resolve(ctx, host, cmp.Or(a.Port, agent.DefaultPort))
		if err != nil {
			return err
		}
		// Its firewall would be this machine's own.
		if addr.Addr().IsLoopback() {
			r.noCuts = fmt.Errorf("the agent at %s is on this machine's loopback address", host)
		}
		if slices.ContainsFunc(r.addrs, func(other netip.AddrPort) bool {
			return other == addr || other.Addr() == addr.Addr() && !addr.Addr().IsLoopback()
		}) {
			return fmt.Errorf("two nodes are at %v", addr.Addr())
		}
		r.addrs = append(r.addrs, addr)
	}
	if r.key, err = handshake.NewKey(a.Secret); err == nil {
		remote = r
	}
	return err
}

func resolve(ctx context.Context, host string, port int) (netip.AddrPort, error) {
	name, portText, err := net.SplitHostPort(host)
	if err != nil {
		name, portText = host, strconv.Itoa(port)
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || number == 0 {
		return netip.AddrPort{}, fmt.Errorf("%s: %q is not a port", host, portText)
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", name)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%s has no IPv4 address: %w", name, err)
	}
	return netip.AddrPortFrom(ips[0].Unmap(), uint16(number)), nil
}

func (c *Cluster) startRemote(ctx context.Context, names []string) error {
	if len(names) > len(remote.addrs) {
		return fmt.Errorf("there are %d agents for %d nodes", len(remote.addrs), len(names))
	}
	// One after another, so that two controls cannot each get a part of the same machines.
	for i, name := range names {
		addr := remote.addrs[i]
		n := &Node{Name: name, Host: addr.Addr().String(), remote: agent.Remote{Addr: addr.String(), Key: remote.key, Version: version.String()}}
		client, welcome, err := n.remote.Dial(ctx, remote.noCuts == nil)
		if err != nil {
			return err
		}
		n.agent, n.run, n.control = client, welcome.Run, welcome.Control
		c.Nodes = append(c.Nodes, n)
		setup := agent.Setup{Name: name, Dir: welcome.Dir, Isolated: welcome.Isolated}
		if n.Dir = setup.DataDir(); remote.noCuts == nil {
			setup.SparePort = welcome.Port
		} else if addr.Addr().IsLoopback() {
			n.ports, err = reservePorts()
		}
		if err := errors.Join(err, n.call(ctx, "Init", setup, nil)); err != nil {
			return err
		}
	}
	return nil
}

// StartClient starts a client process on a node that is another machine, and returns its input and
// output. It runs in dir, shares the node's side of a partition, and is spared its other faults.
// Only p's Args and Env are used.
func (n *Node) StartClient(ctx context.Context, p Process, dir string) (io.ReadWriteCloser, error) {
	if n.run == "" {
		return nil, fmt.Errorf("%s is not another machine", n.Name)
	}
	return n.remote.StartClient(ctx, n.run, agent.Process{Args: p.Args, Env: p.Env, Dir: dir})
}
