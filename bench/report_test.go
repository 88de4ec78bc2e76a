package bench

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// What --report adds to the check of a million operations, with a stale read near the end.
func BenchmarkReport(b *testing.B) {
	load := registerLoad{ops: 1_000_000, clients: 100, unknown: 0.02, stale: true}
	path, page := writeHistory(b, "history.jsonl", load.events), filepath.Join(b.TempDir(), "report.html")
	without, with := time.Hour, time.Hour
	for b.Loop() {
		without = min(without, command(b, "check", path, "--model", "cas-register").Wall)
		with = min(with, command(b, "check", path, "--model", "cas-register", "--report", page).Wall)
	}
	info, err := os.Stat(page)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(with-without), "ns/op")
	b.ReportMetric(float64(with-without)/float64(without), "of-check-time")
	b.ReportMetric(float64(info.Size())/1e6, "page-MB")
}
