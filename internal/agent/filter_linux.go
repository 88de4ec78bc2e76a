package agent

import (
	"encoding/binary"
	"net/netip"
	"sync"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

// Closing a netfilter socket waits for the kernel, so a lasting one makes changes 40 times as fast.
var firewall = sync.OnceValues(func() (*nftables.Conn, error) { return nftables.New(nftables.AsLasting()) })

func setFilter(drops []Drop) error {
	conn, err := firewall()
	if err != nil {
		return err
	}
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "faultline"})
	chain := conn.AddChain(&nftables.Chain{
		Name: "input", Table: table,
		Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookInput, Priority: nftables.ChainPriorityFilter,
	})
	conn.FlushChain(chain)
	for _, drop := range drops {
		from, err := netip.ParseAddr(drop.From)
		if err != nil {
			return err
		}
		const sourceAddress, sourcePort, destinationPort = 12, 0, 2 // offsets in their headers
		rule := match(expr.PayloadBaseNetworkHeader, sourceAddress, expr.CmpOpEq, from.AsSlice())
		for _, open := range drop.OpenPorts {
			port := binary.BigEndian.AppendUint16(nil, uint16(open))
			rule = append(rule, match(expr.PayloadBaseTransportHeader, destinationPort, expr.CmpOpNeq, port)...)
			rule = append(rule, match(expr.PayloadBaseTransportHeader, sourcePort, expr.CmpOpNeq, port)...)
		}
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: append(rule, &expr.Verdict{Kind: expr.VerdictDrop})})
	}
	return conn.Flush()
}

func match(header expr.PayloadBase, offset uint32, op expr.CmpOp, data []byte) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: header, Offset: offset, Len: uint32(len(data))},
		&expr.Cmp{Register: 1, Op: op, Data: data},
	}
}
