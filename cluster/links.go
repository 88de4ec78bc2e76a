package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/faultline/faultline/internal/agent"
)

// Clients stands for all of a test's clients, as the From of a [Link].
const Clients = "clients"

// A Link is one direction between two nodes, by name.
type Link struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// A Cut is a set of links that lose every packet, but for those to or from the open ports.
type Cut struct {
	Links     []Link
	OpenPorts []int
}

// Cut cuts links until [Cluster.Heal] is called with the same name. Cuts of different names add up.
// It returns once probes have shown that the links in force are cut, and that all others work.
func (c *Cluster) Cut(ctx context.Context, name string, cut Cut) error {
	if err := CanCut(); err != nil {
		return err
	}
	for _, link := range cut.Links {
		if c.host(link.From) == "" || c.Node(link.To) == nil || link.From == link.To {
			return fmt.Errorf("there is no link from %q to %q", link.From, link.To)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cuts[name] = cut
	return c.applyCuts(ctx)
}

// Heal undoes the named cut, if it is in force, and confirms that with probes.
func (c *Cluster) Heal(ctx context.Context, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.cuts[name]; !ok {
		return nil
	}
	delete(c.cuts, name)
	return c.applyCuts(ctx)
}

func (c *Cluster) host(name string) string {
	if name == Clients {
		return c.network.Host(0)
	}
	if n := c.Node(name); n != nil {
		return n.Host
	}
	return ""
}

func (c *Cluster) applyCuts(ctx context.Context) error {
	isCut, drops := map[Link]bool{}, map[string][]agent.Drop{}
	for _, cut := range c.cuts {
		for _, link := range cut.Links {
			isCut[link] = true
			drops[link.To] = append(drops[link.To], agent.Drop{From: c.host(link.From), OpenPorts: cut.OpenPorts})
		}
	}
	if err := c.each(func(n *Node) error { return n.call(ctx, "Filter", drops[n.Name], nil) }); err != nil {
		return err
	}
	return c.confirm(ctx, isCut)
}

// confirm probes every link. A working link may be slow to show it, so it gets several tries.
func (c *Cluster) confirm(ctx context.Context, isCut map[Link]bool) error {
	c.probes++
	token := func(from string) string { return fmt.Sprint(from, " ", c.probes) }
	senders := append(Names(len(c.Nodes)), Clients)
	heard := map[Link]bool{}
	for wait := 2 * time.Millisecond; ; wait *= 2 {
		if err := c.sendProbes(ctx, token); err != nil {
			return err
		}
		time.Sleep(wait)
		var silent error
		for _, n := range c.Nodes {
			var tokens []string
			if err := n.call(ctx, "Heard", agent.None{}, &tokens); err != nil {
				return err
			}
			for _, from := range senders {
				link := Link{from, n.Name}
				heard[link] = heard[link] || slices.Contains(tokens, token(from))
				if heard[link] && isCut[link] {
					return fmt.Errorf("%s still hears %s", n.Name, from)
				} else if !heard[link] && !isCut[link] {
					silent = fmt.Errorf("%s does not hear %s, though that link is not cut", n.Name, from)
				}
			}
		}
		if silent == nil || wait > 2*time.Second {
			return silent
		}
	}
}

func (c *Cluster) sendProbes(ctx context.Context, token func(from string) string) error {
	var hosts []string
	for _, n := range c.Nodes {
		hosts = append(hosts, n.Host)
	}
	if err := (agent.Probe{Token: token(Clients), To: hosts}).Send(); err != nil {
		return err
	}
	return c.each(func(n *Node) error { return n.call(ctx, "Probe", agent.Probe{Token: token(n.Name), To: hosts}, nil) })
}
