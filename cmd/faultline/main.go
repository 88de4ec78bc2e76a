// Faultline finds out whether a database keeps its consistency promises.
package main

import (
	"github.com/faultline/faultline/cli"
	"github.com/faultline/faultline/internal/system/etcd"
)

func main() { cli.Main(etcd.System()) }
