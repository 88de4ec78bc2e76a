package compat

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	subcommandLine = regexp.MustCompile(`^  ([a-z][\w-]*) `)
	flagLine       = regexp.MustCompile(`^  (?:(-\w), |    )(--[\w-]+)( \S+)?.*?(?: \(default (\S+)\))?$`)
	// choices are the names that --workload and --nemesis list.
	choices = regexp.MustCompile(`: ([\w-]+(?:, [\w-]+)*) \(default:`)
)

// flagsOf reads a command's help, and then its subcommands'.
func flagsOf(t *testing.T, command ...string) (facts []string) {
	help, code := run(append(slices.Clip(command[1:]), "--help")...)
	name, section := strings.Join(command, " "), ""
	if code != 0 {
		t.Fatalf("%s --help exits %d", name, code)
	}
	for line := range strings.SplitSeq(help, "\n") {
		if strings.HasSuffix(line, ":") {
			section = line
		}
		if sub := subcommandLine.FindStringSubmatch(line); sub != nil && section == "Available Commands:" && sub[1] != "help" {
			facts = append(facts, flagsOf(t, append(slices.Clip(command), sub[1])...)...)
		}
		f := flagLine.FindStringSubmatch(line)
		if f == nil || f[2] == "--help" {
			continue
		}
		flag := name + " " + f[2]
		if f[3] != "" {
			facts = append(facts, flag+" VALUE")
		} else {
			facts = append(facts, flag)
		}
		if f[1] != "" {
			facts = append(facts, flag+" is also "+f[1])
		}
		if f[4] != "" {
			facts = append(facts, flag+" is by default "+strings.Trim(f[4], `"`))
		}
		if listed := choices.FindStringSubmatch(line); listed != nil && (f[2] == "--workload" || f[2] == "--nemesis") {
			for choice := range strings.SplitSeq(listed[1], ", ") {
				facts = append(facts, flag+" takes "+choice)
			}
		}
	}
	return append(facts, name)
}

func TestFlags(t *testing.T) {
	facts := flagsOf(t, "faultline")
	help, _ := run("check", "--help")
	for model := range strings.SplitSeq(regexp.MustCompile(`one of (.*) \(default`).FindStringSubmatch(help)[1], ", ") {
		facts = append(facts, "faultline check --model takes "+model)
	}
	hold(t, "flags.txt", facts)
}
