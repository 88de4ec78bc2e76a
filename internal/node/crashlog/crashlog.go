// Package crashlog finds the lines of a log that say why a server died.
package crashlog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/faultline/faultline/internal/support/escape"
	"github.com/faultline/faultline/internal/support/lazy"
)

const (
	maxLines      = 12
	maxLineLength = 400
	causedBy      = "Caused by: "
)

var (
	// goPanic always ends its program, however many goroutines are listed after it.
	goPanic = lazy.Regexp(`^(panic: |fatal error: |SIG[A-Z]+: )`)
	// abort is a failed assertion or the like, as C libraries, C++, Rust, the JVM and some databases word it.
	abort = lazy.Regexp(`(?i:\bassertion\b.*\bfail|\bfailed ?assert)|\bPANIC: |^terminate called |' (\(\d+\) )?panicked at |` +
		`A fatal error has been detected by the Java|BUG REPORT START|got signal \d+|ERROR: \w+Sanitizer`)
	javaException = lazy.Regexp(`^(Exception in thread "|([a-z]\w*\.)+[\w$]*(Exception|Error)\b)`)
)

// Excerpt returns the first lines of the panic, the failed assertion or the exception with which one of
// the logs ends. If there is none, it returns the end of the first log that has anything.
func Excerpt(logs ...string) string {
	var end []string
	for _, log := range logs {
		lines := split(log)
		if start := findPanic(lines); start >= 0 {
			return join(lines[start:min(len(lines), start+maxLines)])
		}
		if len(end) == 0 {
			end = lines[max(0, len(lines)-maxLines):]
		}
	}
	return join(end)
}

// findPanic returns the line at which the last panic begins, or -1. A server can outlive an exception,
// or an assertion in one of its children, so those count only near the end.
func findPanic(lines []string) int {
	const (
		longestReport = 1000 // Redis follows an assertion with hundreds of lines
		longestEnd    = 20   // a program may log a little as it shuts down
	)
	afterTrace := 0
	for i, line := range slices.Backward(lines) {
		switch {
		case goPanic().MatchString(line):
			return firstOfGroup(lines, i, goPanic())
		case len(lines)-i <= longestReport && abort().MatchString(line):
			return firstOfGroup(lines, i, abort())
		case afterTrace <= longestEnd && javaException().MatchString(line):
			return i
		case !isJavaTrace(line):
			afterTrace++
		}
	}
	return -1
}

// firstOfGroup goes back from a line to the first of the like lines that come close before it.
func firstOfGroup(lines []string, last int, like *regexp.Regexp) int {
	from := max(0, last-maxLines/2)
	return from + slices.IndexFunc(lines[from:last+1], like.MatchString)
}

func isJavaTrace(line string) bool {
	return strings.HasPrefix(line, "\t") || strings.HasPrefix(line, causedBy)
}

// split leaves out blank lines, and the zeros that stand where a log's start has been freed.
func split(log string) []string {
	log = strings.NewReplacer("\x00", "", "\r\n", "\n").Replace(log)
	return slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
}

func join(lines []string) string {
	var short []string
	for _, line := range lines {
		short = append(short, escape.Shorten(strings.ToValidUTF8(line, "\uFFFD"), maxLineLength))
	}
	return strings.Join(short, "\n")
}

// Reason returns the line of an excerpt that best says why the server died, or "" if it is empty.
func Reason(excerpt string) string {
	lines := split(excerpt)
	if len(lines) == 0 {
		return ""
	}
	start := findPanic(lines)
	if start < 0 {
		return lastWords(lines)
	}
	// A Java server wraps exceptions of every sort in the same few.
	for _, line := range slices.Backward(lines[start:]) {
		if cause, ok := strings.CutPrefix(line, causedBy); ok {
			return strings.TrimSpace(lines[start]) + ", caused by " + cause
		}
	}
	return lines[start]
}

// lastWords returns the last line, or a fatal error just before it. Hints and details often follow one.
func lastWords(lines []string) string {
	const mostFollowing = 3
	for _, line := range slices.Backward(lines[max(len(lines)-1-mostFollowing, 0):]) {
		if strings.Contains(strings.ToLower(line), "fatal") {
			return line
		}
	}
	return lines[len(lines)-1]
}
