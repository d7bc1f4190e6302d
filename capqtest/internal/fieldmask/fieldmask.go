// Package fieldmask reads and applies Google's partial-response syntax, such as "items(name,status/error)".
package fieldmask

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const maxLength = 4096

// Mask maps each selected field to what is selected inside it. Nil selects everything.
type Mask map[string]Mask

var fieldName = regexp.MustCompile(`^(\*|[A-Za-z][A-Za-z0-9]*)`)

// Parse reads a mask. The empty text selects everything.
func Parse(text string) (Mask, error) {
	if len(text) > maxLength {
		return nil, errors.New("the mask is too long")
	}
	if text = strings.ReplaceAll(text, " ", ""); text == "" {
		return nil, nil
	}
	mask := Mask{}
	rest, err := mask.parseList(text)
	if err == nil && rest != "" {
		err = fmt.Errorf("unexpected %q", rest)
	}
	return mask, err
}

func (m Mask) parseList(text string) (rest string, err error) {
	for more := true; more && err == nil; text, more = strings.CutPrefix(rest, ",") {
		rest, err = m.parseField(text)
	}
	return rest, err
}

func (m Mask) parseField(text string) (rest string, err error) {
	name := fieldName.FindString(text)
	if name == "" {
		return "", fmt.Errorf("expected a field at %q", text)
	}
	if rest = text[len(name):]; rest == "" || !strings.Contains("/.(", rest[:1]) {
		m[name] = nil
		return rest, nil
	}
	inner, selected := m[name]
	if inner == nil {
		if inner = (Mask{}); !selected { // a field selected whole stays whole
			m[name] = inner
		}
	}
	if rest[0] != '(' {
		return inner.parseField(rest[1:])
	}
	if rest, err = inner.parseList(rest[1:]); err != nil {
		return "", err
	}
	rest, closed := strings.CutPrefix(rest, ")")
	if !closed {
		return "", errors.New("a parenthesis is not closed")
	}
	return rest, nil
}

// Select reports whether a field is selected, and what inside it.
func (m Mask) Select(field string) (Mask, bool) {
	every, starred := m["*"]
	inner, named := m[field]
	if m == nil || (starred && (every == nil || !named)) {
		return every, true
	}
	return inner, named
}

// Apply returns the selected parts of data, which must be valid JSON.
func (m Mask) Apply(data json.RawMessage) json.RawMessage {
	var items []json.RawMessage
	var object map[string]json.RawMessage
	switch {
	case m == nil:
	case json.Unmarshal(data, &items) == nil:
		for i, item := range items {
			items[i] = m.Apply(item)
		}
		data, _ = json.Marshal(items) // made of valid JSON
	case json.Unmarshal(data, &object) == nil:
		for field, value := range object {
			if inner, ok := m.Select(field); ok {
				object[field] = inner.Apply(value)
			} else {
				delete(object, field)
			}
		}
		data, _ = json.Marshal(object)
	}
	return data
}
