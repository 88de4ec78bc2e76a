package sqltest

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// Options shape the SQL. [Options.Flags] declares them under Jepsen's names.
type Options struct {
	// Isolation is the SQL level to ask for, such as "repeatable-read": "serializable" by default.
	Isolation string
	// Expected is the level to check. The default is the one that the database documents.
	Expected string

	// KeyTypes says how rows are found: by their "primary" key, or by an unindexed "secondary" one.
	// Each micro-op picks one at random. The default is both.
	KeyTypes []string
	// UpsertTypes says how a row that may not exist is written: "update-insert-update",
	// "on-conflict", or "copy-on-write", which needs Indirection. The default is all that can be used.
	UpsertTypes []string
	// Encodings are the column types of secondary keys and of registers' values, with a table for
	// each: "integer", "double-precision", "decimal", "character", "character-varying" and "text".
	// The default is all.
	Encodings []string
	// Indirection has rows found through a lookup table.
	Indirection bool
	// NoSavepoints lets a duplicate key abort its transaction.
	NoSavepoints bool

	// MopDelay is the longest pause between statements. Most pauses are tiny.
	MopDelay time.Duration
	// LogSQL writes each statement and its result to clients.log in the run's folder.
	LogSQL bool
}

const (
	primary   = "primary"
	secondary = "secondary"

	updateInsertUpdate = "update-insert-update"
	onConflict         = "on-conflict"
	copyOnWrite        = "copy-on-write"
)

var (
	keyTypes    = []string{primary, secondary}
	upsertTypes = []string{updateInsertUpdate, onConflict, copyOnWrite}
)

// Flags declares a flag for each option, beside the caller's own. MopDelay's default there is 100 ms.
func (o *Options) Flags(f *pflag.FlagSet) {
	list := func(names []string) string { return strings.Join(names, ", ") }
	f.StringVarP(&o.Isolation, "isolation", "i", "serializable", "the SQL `level`: "+list(levelNames()))
	f.StringVar(&o.Expected, "expected-consistency-model", "", "the `level` to check (default: what the vendor documents for --isolation)")
	f.StringSliceVar(&o.KeyTypes, "key-types", nil, "how rows are found: "+list(keyTypes)+" (default both)")
	f.StringSliceVar(&o.UpsertTypes, "upsert-types", nil, "how rows are written: "+list(upsertTypes)+" (default: all that can be used)")
	f.StringSliceVar(&o.Encodings, "encodings", nil, "column types: "+list(encodingNames())+" (default all)")
	f.BoolVar(&o.Indirection, "indirection", false, "find rows through a lookup table; copy-on-write needs it")
	f.VarPF((*negated)(&o.NoSavepoints), "savepoints", "", "go back to a savepoint after a duplicate key").NoOptDefVal = "true"
	f.BoolVar(&o.NoSavepoints, "no-savepoints", false, "let a duplicate key abort its transaction")
	o.MopDelay = 100 * time.Millisecond
	f.Var((*milliseconds)(&o.MopDelay), "mop-delay", "the longest pause between statements, in `ms`; most are tiny")
	f.BoolVar(&o.LogSQL, "log-sql", false, "write each statement and its result to clients.log in the run's folder")
}

// milliseconds is a flag that takes a bare number, as Jepsen's does.
type milliseconds time.Duration

func (m *milliseconds) Type() string   { return "ms" }
func (m *milliseconds) String() string { return strconv.FormatFloat(float64(*m)/1e6, 'f', -1, 64) }

func (m *milliseconds) Set(text string) error {
	d, err := time.ParseDuration(strings.TrimSuffix(text, "ms") + "ms")
	*m = milliseconds(d)
	return err
}

// negated is a boolean flag that stores its opposite.
type negated bool

func (n *negated) Type() string   { return "bool" }
func (n *negated) String() string { return strconv.FormatBool(!bool(*n)) }

func (n *negated) Set(text string) error {
	on, err := strconv.ParseBool(text)
	*n = negated(!on)
	return err
}

func (o *Options) resolve() error {
	if o.MopDelay < 0 || o.MopDelay > time.Minute {
		return fmt.Errorf("--mop-delay must be from 0 to 60000 ms, not %v", o.MopDelay)
	}
	var errs [3]error
	o.KeyTypes, errs[0] = among("--key-types", o.KeyTypes, keyTypes)
	o.Encodings, errs[1] = among("--encodings", o.Encodings, encodingNames())
	if len(o.UpsertTypes) > 0 { // the default waits for the dialect
		o.UpsertTypes, errs[2] = among("--upsert-types", o.UpsertTypes, upsertTypes)
	}
	if slices.Contains(o.UpsertTypes, copyOnWrite) && !o.Indirection {
		return errors.New("--upsert-types copy-on-write needs --indirection")
	}
	return errors.Join(errs[:]...)
}

// hyphenated spells a name as the flags do, so that READ COMMITTED is read-committed.
func hyphenated(name string) string {
	return strings.NewReplacer(" ", "-", "_", "-").Replace(strings.ToLower(strings.TrimSpace(name)))
}

// among returns the given names, or all the known ones if none is given.
func among(flag string, given, known []string) (names []string, err error) {
	if len(given) == 0 {
		return known, nil
	}
	for _, name := range given {
		if !slices.Contains(known, hyphenated(name)) {
			return nil, fmt.Errorf("%s takes %s, not %q", flag, strings.Join(known, ", "), name)
		}
		names = append(names, hyphenated(name))
	}
	return names, nil
}

var levels = []sql.IsolationLevel{sql.LevelReadUncommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}

func levelName(level sql.IsolationLevel) string { return hyphenated(level.String()) }

func levelNames() (names []string) {
	for _, level := range levels {
		names = append(names, levelName(level))
	}
	return names
}

func parseIsolation(name string) (sql.IsolationLevel, error) {
	names, err := among("--isolation", []string{name}, levelNames())
	if err != nil {
		return 0, err
	}
	return levels[slices.Index(levelNames(), names[0])], nil
}
