package cli

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cluster"
)

type netFlags struct{}

func (*netFlags) declare(*pflag.FlagSet) {}

func (*netFlags) faults() []faultline.Fault { return nil }

// tryNet is doctor's trial of these faults.
func tryNet(context.Context, *cluster.Cluster, func(feature, works string, err error)) {}
