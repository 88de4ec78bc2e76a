package crashlog

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestExcerptBeginsWhereTheTroubleDoes(t *testing.T) {
	chatter := strings.Repeat("served a request\n", 50)
	frames := strings.Repeat("\tat db.Log.append(Log.java:7)\n", 40)
	goroutines := strings.Repeat("\ngoroutine 7 [select]:\nmain.serve()\n\tmain.go:3 +0x1d\n", 2000)
	for _, tc := range []struct{ before, first, after string }{
		{chatter, "panic: tocommit(9) is out of range [recovered]", "\tpanic: again\n" + goroutines},
		{chatter, "fatal error: concurrent map writes", goroutines},
		{"http: panic serving 10.0.0.1: oops\n" + chatter, "SIGSEGV: segmentation violation", goroutines},
		{chatter, `Exception in thread "main" java.lang.IllegalStateException: no log`, frames + "Caused by: java.io.IOException: gone\n" + frames},
		{"java.net.ConnectException: refused\n" + frames, "java.lang.OutOfMemoryError: Java heap space", frames + "shutting down\n"},
		{chatter, "# A fatal error has been detected by the Java Runtime Environment:", chatter},
		{chatter, "db: wal.c:12: append: Assertion `size > 0' failed.", chatter},
		{chatter, `TRAP: failed Assert("lsn != 0"), File: "xlog.c", Line: 9`, chatter},
		{chatter, "2026-01-01 12:00:00 UTC [7] PANIC:  could not fsync file", chatter},
		{chatter, "=== REDIS BUG REPORT START: Cut & paste starting from here ===", "7:M # === ASSERTION FAILED ===\n" + chatter},
		{chatter, "thread 'main' panicked at src/log.rs:4:5:", chatter},
		// These have no panic, so the end is shown.
		{"java.net.ConnectException: refused\n" + frames + chatter, "the last twelve", strings.Repeat("lines\n", 11)},
		{"a child's Assertion `x' failed.\n" + strings.Repeat(chatter, 30), "the last twelve", strings.Repeat("lines\n\n", 11)},
		{"\x00\x00", "all of a short log", ""},
	} {
		lines := strings.Split(Excerpt(tc.before+tc.first+"\n"+tc.after), "\n")
		if lines[0] != tc.first || len(lines) > maxLines {
			t.Errorf("got %d lines from %q, want them from %q", len(lines), lines[0], tc.first)
		}
	}
}

func TestExcerptOfSeveralLogs(t *testing.T) {
	for want, logs := range map[string][]string{
		"panic: here": {"bye", "hello\npanic: here"},
		"bye":         {"\n", "bye", "other"},
		"":            {"", ""},
	} {
		if got := Excerpt(logs...); got != want {
			t.Errorf("%q gave %q, want %q", logs, got, want)
		}
	}
}

func TestExcerptIsShortText(t *testing.T) {
	if got := Excerpt("panic: \xff" + strings.Repeat("é", 1e5)); !utf8.ValidString(got) || utf8.RuneCountInString(got) > maxLineLength {
		t.Errorf("got %d bytes: %.40q", len(got), got)
	}
}

func TestReason(t *testing.T) {
	for excerpt, want := range map[string]string{
		"":                             "",
		"starting\nout of memory":      "out of memory",
		"FATAL:  no lock\nHINT:  look": "FATAL:  no lock",
		"panic: no page\ngoroutine 1":  "panic: no page",
		"java.lang.RuntimeException: no start \n\tat a.B.c\nCaused by: java.io.IOException\nCaused by: java.io.EOFException\n\tat d.E.f": "java.lang.RuntimeException: no start, caused by java.io.EOFException",
	} {
		if got := Reason(excerpt); got != want {
			t.Errorf("%q gave %q", excerpt, got)
		}
	}
}
