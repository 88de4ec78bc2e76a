package main

import (
	"strings"
	"testing"
)

func TestStack(t *testing.T) {
	for path, want := range map[string]string{"testdata/correct.edn": "valid: linearizable\n", "testdata/broken.edn": "pop 1   cannot come next"} {
		var out strings.Builder
		if _, err := checkFile(t.Context(), path, &out); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%s: %v\n%s", path, err, &out)
		}
	}
}
