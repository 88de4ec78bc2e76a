package cli

import "github.com/spf13/cobra"

func deployCommand([]System) *cobra.Command { return &cobra.Command{Use: "deploy", Hidden: true} }
