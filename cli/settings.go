package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
)

var (
	secretName    = regexp.MustCompile(`(?i)pass|secret|token|credential|(api|access|private)-?key`)
	secretInValue = regexp.MustCompile(`(?i)(://[^:/@]*:).*(@)|((?:password|secret|token)=)[^\s&;]*`)
)

// describe returns every flag's value, and the command that would run this test again. Both are
// kept with the run, so the value of a flag that is named like a secret is left out, and so is a
// password within a value.
func (r *runFlags) describe(flags *pflag.FlagSet) (settings map[string]string, command []string) {
	settings = map[string]string{"system": r.system.Name}
	command = []string{filepath.Base(os.Args[0]), "run", r.system.Name}
	flags.VisitAll(func(f *pflag.Flag) {
		value := f.Value.String()
		if list, ok := f.Value.(pflag.SliceValue); ok {
			value = strings.Join(list.GetSlice(), ",")
		}
		isBool := f.Value.Type() == "bool"
		if value = secretInValue.ReplaceAllString(value, "$1$3***$2"); secretName.MatchString(f.Name) && !isBool {
			value = "***"
		}
		switch settings[f.Name] = value; {
		case !f.Changed:
		case isBool && value == "true":
			command = append(command, "--"+f.Name)
		case f.NoOptDefVal != "":
			command = append(command, "--"+f.Name+"="+value)
		default:
			command = append(command, "--"+f.Name, value)
		}
	})
	delete(settings, "help")
	return settings, command
}
