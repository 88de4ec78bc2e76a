package cli

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/faultline/faultline"
)

type diskFlags struct{}

func (*diskFlags) declare(*pflag.FlagSet) {}

func (*diskFlags) faults() []faultline.Fault { return nil }

// tryDisk is doctor's trial of these faults.
func tryDisk(context.Context, func(feature, works string, err error)) {}
