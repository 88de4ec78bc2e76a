package history_test

import (
	"testing"

	"github.com/faultline/faultline/history"
)

func TestAppendEqualsList(t *testing.T) {
	var list history.Value
	var items []history.Value
	for i := range int64(300) {
		item := []history.Value{history.Int(i), {}, history.Ints(i, -i)}[i%3]
		list, items = list.Append(item), append(items, item)
		if want := history.List(items...); list != want {
			t.Fatalf("got %s, want %s", list, want)
		}
	}
}
