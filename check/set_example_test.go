package check_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/faultline/faultline/check"
	"github.com/faultline/faultline/history"
)

func ExampleSet() {
	ctx := context.Background()
	h, err := history.Read(ctx, strings.NewReader(`
		{:process 0, :type :invoke, :f :add, :value 7}
		{:process 0, :type :ok, :f :add, :value 7}
		{:process 1, :type :invoke, :f :read}
		{:process 1, :type :ok, :f :read, :value []}`), history.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	r, err := check.Set(check.SetOptions{}).Check(ctx, h)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %s\n%s\n", r.Verdict, r.Summary, r.Anomalies[0].Summary)
	// Output:
	// invalid: 1 lost element
	// #0 added 7 and was acknowledged, but the final read, #2, began later and lacks it.
}
