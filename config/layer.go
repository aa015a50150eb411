package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dredge/dredge/internal/fault"
	"github.com/dredge/dredge/internal/suggest"
	"github.com/dredge/dredge/internal/tablekey"
)

// layer is one source of a table's settings. Each is checked by itself, so that
// a bad value stops the start and not a table that is found hours later.
type layer struct {
	props    map[string]string
	places   map[string]place
	problems []problem
}

// place is a line of a file.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

func (p place) errorf(format string, args ...any) error {
	return fault.Usagef("%s: %w", p, fmt.Errorf(format, args...))
}

// problem is what is wrong with a key.
type problem struct{ key, text string }

// maxProblems is how many problems an error names.
const maxProblems = 20

func report(problems []problem, places map[string]place) error {
	var errs []error
	for _, p := range problems[:min(len(problems), maxProblems)] {
		if at, ok := places[p.key]; ok {
			errs = append(errs, at.errorf("%s", p.text))
		} else {
			errs = append(errs, fault.Usagef("%s", p.text))
		}
	}
	if more := len(problems) - maxProblems; more > 0 {
		errs = append(errs, fmt.Errorf("and %d more", more))
	}
	return errors.Join(errs...)
}

func newLayer() *layer { return &layer{props: map[string]string{}, places: map[string]place{}} }

func (l *layer) set(key, value string, at place) { l.props[key], l.places[key] = value, at }

// check finds the layer's problems, once it is complete.
func (l *layer) check() {
	v := &values{props: l.props, partial: true}
	v.table()
	v.misspeltKeys()
	// A key that is missing here may be in another layer.
	l.problems = slices.DeleteFunc(v.problems, func(p problem) bool { return !sets(l.props, p.key) })
}

// under reports the problems of l and top, but for those of l that top overrides.
func (l *layer) under(top *layer) error {
	remaining := slices.DeleteFunc(slices.Clone(l.problems), func(p problem) bool { return sets(top.props, p.key) })
	return errors.Join(report(remaining, l.places), report(top.problems, top.places))
}

// sets reports whether props has a key, in either spelling.
func sets(props map[string]string, key string) bool {
	_, found := props[key]
	if other := otherSpelling(key); !found && other != "" {
		_, found = props[other]
	}
	return found
}

func otherSpelling(key string) string {
	switch k := tablekey.Find(key); {
	case k == nil:
		return ""
	case key == k.Name:
		return k.Older
	default:
		return k.Name
	}
}

// merge merges settings, of which the later win, also over another spelling of
// the same key.
func merge(layers ...map[string]string) map[string]string {
	size := 0
	for _, l := range layers {
		size += len(l)
	}
	merged := make(map[string]string, size)
	for _, l := range layers {
		for key := range l {
			if other := otherSpelling(key); other != "" {
				delete(merged, other)
			}
		}
		maps.Copy(merged, l)
	}
	return merged
}

const ownPrefix = "dredge."

var ownKeys = slices.DeleteFunc(slices.Clone(tablekey.Names()), func(key string) bool { return !isOwn(key) })

func isOwn(key string) bool {
	return len(key) >= len(ownPrefix) && strings.EqualFold(key[:len(ownPrefix)], ownPrefix)
}

// rejectKeys rejects the unknown keys for which why gives a reason.
func (v *values) rejectKeys(why func(key string) string) {
	first := len(v.problems)
	for key := range v.props {
		if reason := why(key); reason != "" && tablekey.Find(key) == nil {
			v.problems = append(v.problems, problem{key, fmt.Sprintf("unknown setting %.200q%s", key, reason)})
		}
	}
	slices.SortFunc(v.problems[first:], func(a, b problem) int { return strings.Compare(a.key, b.key) })
}

func (v *values) unknownOwnKeys() {
	v.rejectKeys(func(key string) string {
		if !isOwn(key) || tablekey.Find(key) != nil {
			return ""
		}
		if hint := suggest.Hint(key, ownKeys); hint != "" {
			return hint
		}
		return "; dredge's own keys are " + strings.Join(ownKeys, ", ")
	})
}

// plainKeys gives a key for its lower case.
var plainKeys = func() map[string]string {
	keys := map[string]string{}
	for _, name := range tablekey.Names() {
		keys[strings.ToLower(name)] = name
	}
	return keys
}()

// misspeltKeys rejects what would otherwise be ignored: a key in quotes or in
// another letter case, and a slip in "dredge." itself. A slip in one of Hudi's
// keys may be another of its many keys.
func (v *values) misspeltKeys() {
	v.rejectKeys(func(key string) string {
		switch name := plainKeys[strings.ToLower(strings.Trim(key, quotes))]; {
		case isOwn(key):
			return ""
		case name != "":
			return "; did you mean " + name + "?"
		case key == "--hoodie-conf":
			return "; write only key=value"
		case suggest.Typo(key, ownKeys) != "":
			return suggest.Hint(key, ownKeys)
		default:
			return ""
		}
	})
}
