// H2 adds the H2 database to Faultline. It needs Debian's libh2-java, and a Java runtime.
//
//	go run ./examples/h2 run --isolation read-committed
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/jackc/pgx/v5/stdlib" // H2 speaks PostgreSQL's protocol

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cli"
	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/workload/sqltest"
)

const jar = "/usr/share/java/h2.jar"

func open(_ context.Context, n *cluster.Node) (*sql.DB, error) {
	return sql.Open("pgx", "postgres://sa:sa@"+n.Addr(5435)+"/test?sslmode=disable&default_query_exec_mode=exec")
}

func classify(err error) *faultline.Error {
	refusals := map[string]string{"23505": sqltest.DuplicateKey, "40001": "deadlock", "HYT00": "lock-timeout"}
	if reply, ok := errors.AsType[*pgconn.PgError](err); ok && refusals[reply.Code] != "" {
		return &faultline.Error{Type: refusals[reply.Code], Definite: true}
	}
	return nil
}

func start(ctx context.Context, c *cluster.Cluster) error {
	n := c.Nodes[0]
	return n.Start(ctx, cluster.Process{Name: "h2", Args: []string{"java", "-Dh2.bindAddress=" + n.Host, "-cp", jar,
		"org.h2.tools.Server", "-pg", "-pgAllowOthers", "-pgPort", fmt.Sprint(n.Port(5435)), "-key", "test", "./test", "-ifNotExists"}})
}

func ready(ctx context.Context, n *cluster.Node) error {
	db, err := open(ctx, n)
	if err != nil {
		return err
	}
	return errors.Join(db.PingContext(ctx), db.Close())
}

func main() {
	var opts sqltest.Options
	cli.Main(cli.System{
		Name: "h2", Flags: opts.Flags, Defaults: map[string]string{"concurrency": "12", "request-timeout": "5s"},
		Build: func(general cli.Options) (cli.Suite, error) {
			workloads, err := sqltest.Workloads(sqltest.Database{Open: open, Classify: classify}, opts, general.Workloads.Txns)
			return cli.Suite{System: &faultline.System{Name: "h2", Start: start, Ready: ready}, Nodes: 1, Workloads: workloads}, err
		},
	})
}
