package sqltest_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"

	"modernc.org/sqlite"

	"github.com/faultline/faultline"
	"github.com/faultline/faultline/cluster"
	"github.com/faultline/faultline/txn"
	"github.com/faultline/faultline/workload/sqltest"
)

func Example() {
	dir, err := os.MkdirTemp("", "sqlite")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	db := sqltest.Database{
		Open: func(context.Context, *cluster.Node) (*sql.DB, error) {
			return sql.Open("sqlite", dir+"/db?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)")
		},
		Classify: func(err error) *faultline.Error {
			refusals := map[int]string{5: "busy", 517: "busy", 1555: sqltest.DuplicateKey}
			if reply, ok := errors.AsType[*sqlite.Error](err); ok && refusals[reply.Code()] != "" {
				return &faultline.Error{Type: refusals[reply.Code()], Definite: true}
			}
			return nil // the outcome is unknown
		},
	}
	workloads, err := sqltest.Workloads(db, sqltest.Options{Isolation: "serializable"}, txn.GeneratorOptions{})
	if err != nil {
		panic(err)
	}
	result, err := faultline.Run(context.Background(), faultline.Test{Workload: workloads[0], TimeLimit: time.Second, Store: dir})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Scenario, result.Verdict, result.Levels)
	// Output: append valid [serializable]
}
