package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dredge/dredge/internal/suggest"
	"github.com/dredge/dredge/internal/tablekey"
)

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
