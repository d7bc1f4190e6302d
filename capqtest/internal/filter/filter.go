// Package filter reads the part of Compute's list filters that the emulator supports:
// one comparison, or several in parentheses, all of which must hold.
package filter

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxLength = 4096

var comparison = regexp.MustCompile(`^\s*(\w+)(?:\s*(!?=)\s*|\s+(eq|ne)\s+)("[^"]*"|'[^']*'|[^\s()"']+)\s*`)

// Filter is a list of comparisons.
type Filter []term

type term struct {
	field   string
	pattern *regexp.Regexp
	negated bool
}

// Parse reads a filter on the given fields.
func Parse(text string, fields ...string) (Filter, error) {
	if len(text) > maxLength {
		return nil, errors.New("the filter is too long")
	}
	var f Filter
	var styles []bool
	text = strings.TrimSpace(text)
	grouped := strings.HasPrefix(text, "(")
	for text != "" {
		if len(f) > 0 {
			text = strings.TrimSpace(strings.TrimPrefix(text, "AND "))
		}
		inner, opened := strings.CutPrefix(text, "(")
		m := comparison.FindStringSubmatch(inner)
		if m == nil || opened != grouped || !slices.Contains(fields, m[1]) {
			return nil, fmt.Errorf("at %q: the emulator supports =, !=, eq and ne on %s, joined by AND", text, strings.Join(fields, " and "))
		}
		rest, closed := strings.CutPrefix(inner[len(m[0]):], ")")
		if closed != opened {
			return nil, errors.New("unbalanced parentheses")
		}
		pattern, isRegexp := strings.Trim(m[4], `"'`), m[3] != ""
		if !isRegexp {
			pattern = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
		}
		re, err := regexp.Compile("^(?:" + pattern + ")$")
		if err != nil {
			return nil, err
		}
		if styles = append(styles, isRegexp); styles[0] != isRegexp {
			return nil, errors.New("eq and ne cannot be mixed with = and != in one filter")
		}
		f, text = append(f, term{m[1], re, m[2] == "!=" || m[3] == "ne"}), strings.TrimSpace(rest)
	}
	return f, nil
}

// Match reports whether an item passes, given the value of each of its fields.
func (f Filter) Match(value func(field string) string) bool {
	return !slices.ContainsFunc(f, func(t term) bool { return t.pattern.MatchString(value(t.field)) == t.negated })
}
