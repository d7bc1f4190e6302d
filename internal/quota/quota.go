// Package quota finds which quota an error is about, which the TPU API says only in words.
package quota

import (
	"cmp"
	"regexp"
	"strconv"
)

var (
	nameText  = regexp.MustCompile(`(?i)(?:quota|limit) ['"]([^'"]+)['"]|\b(\w+PerProject\w*)`)
	limitText = regexp.MustCompile(`(?i)\blimit(?::| is| of)? +(\d+(?:\.\d+)?)`)
)

// Find returns the name and limit of the quota in an error's message or ErrorInfo, if there is one.
func Find(message string, metadata map[string]string) (name string, limit float64) {
	name, value := metadata["quota_limit"], metadata["quota_limit_value"]
	if m := nameText.FindStringSubmatch(message); m != nil {
		name = cmp.Or(name, m[1], m[2])
	}
	if name == "" {
		return "", 0
	}
	if m := limitText.FindStringSubmatch(message); m != nil {
		value = cmp.Or(value, m[1])
	}
	limit, _ = strconv.ParseFloat(value, 64) // zero where no limit is given
	return name, limit
}
