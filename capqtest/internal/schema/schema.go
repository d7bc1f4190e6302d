// Package schema knows the fields of each API version that the emulator serves.
//
// Its tables are generated from Google's API discovery documents (copyright
// Google LLC, BSD 3-Clause licence). A field's type is written as a type name,
// []T, {}T for a map, =A|B for an enum, or the name of a scalar.
package schema

//go:generate go run ./generate

import (
	"embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/capq-go/capq/capqtest/internal/fieldmask"
)

//go:embed *.json
var tables embed.FS

// Schema maps each type of one API version to its fields.
type Schema map[string]map[string]string

var versions = map[string]func() Schema{
	"compute/v1": load("compute-v1"), "compute/beta": load("compute-beta"), "compute/alpha": load("compute-alpha"),
	"v2": load("tpu-v2"), "v2alpha1": load("tpu-v2alpha1"),
}

func load(name string) func() Schema {
	return sync.OnceValue(func() (s Schema) {
		data, err := tables.ReadFile(name + ".json")
		if err == nil {
			err = json.Unmarshal(data, &s)
		}
		if err != nil {
			panic(err) // the tables are part of the program
		}
		return s
	})
}

// For returns the schema of the version at a path prefix such as "compute/v1", or nil.
func For(version string) Schema {
	if load, ok := versions[version]; ok {
		return load()
	}
	return nil
}

// Check returns an error if data has a field or value that the type lacks.
func (s Schema) Check(typ string, data json.RawMessage) error {
	_, err := s.walk(typ, "resource", data, true)
	return err
}

// Prune returns data without the fields that the type lacks in this version.
func (s Schema) Prune(typ string, data json.RawMessage) json.RawMessage {
	pruned, _ := s.walk(typ, "", data, false) // only a strict walk fails
	return pruned
}

func (s Schema) walk(typ, path string, data json.RawMessage, strict bool) (json.RawMessage, error) {
	mistyped := func() (json.RawMessage, error) {
		if !strict {
			return data, nil
		}
		return nil, fmt.Errorf("invalid value at '%s': want %s", path, strings.TrimPrefix(typ, "="))
	}
	fields, isStruct := s[typ]
	switch {
	case string(data) == "null" || typ == "any":
		return data, nil
	case strings.HasPrefix(typ, "[]"):
		var items []json.RawMessage
		if json.Unmarshal(data, &items) != nil {
			return mistyped()
		}
		for i, item := range items {
			var err error
			if items[i], err = s.walk(typ[2:], fmt.Sprintf("%s[%d]", path, i), item, strict); err != nil {
				return nil, err
			}
		}
		return json.Marshal(items)
	case isStruct || strings.HasPrefix(typ, "{}"):
		var object map[string]json.RawMessage
		if json.Unmarshal(data, &object) != nil {
			return mistyped()
		}
		for key, value := range object {
			child, known := fields[key]
			if !isStruct {
				child, known = typ[2:], true
			}
			var err error
			if known {
				object[key], err = s.walk(child, path+"."+key, value, strict)
			} else if delete(object, key); strict {
				err = fmt.Errorf("unknown name %q at '%s': cannot find field", key, path)
			}
			if err != nil {
				return nil, err
			}
		}
		return json.Marshal(object)
	case strict && !isScalar(typ, data):
		return mistyped()
	}
	return data, nil
}

func isScalar(typ string, data json.RawMessage) bool {
	text := string(data)
	quoted := json.Unmarshal(data, &text) == nil
	var err error
	switch typ {
	case "string":
		return quoted
	case "boolean":
		return !quoted && (text == "true" || text == "false")
	case "integer":
		_, err = strconv.ParseUint(strings.TrimPrefix(text, "-"), 10, 64)
	case "number":
		_, err = strconv.ParseFloat(text, 64)
	case "datetime":
		_, err = time.Parse(time.RFC3339, text)
	case "duration":
		seconds, ok := strings.CutSuffix(text, "s")
		_, err = strconv.ParseFloat(seconds, 64)
		return ok && err == nil
	default:
		return quoted && slices.Contains(strings.Split(typ[1:], "|"), text)
	}
	return err == nil
}

// CheckMask returns an error if mask selects a field that the type lacks.
func (s Schema) CheckMask(typ string, mask fieldmask.Mask) error {
	typ = strings.TrimPrefix(typ, "[]")
	if typ == "any" {
		return nil
	}
	for field, inner := range mask {
		child, ok := strings.CutPrefix(typ, "{}") // a map may have any key
		if !ok {
			child, ok = s[typ][field]
		}
		if !ok && field != "*" {
			return fmt.Errorf("no field named %q", field)
		}
		if err := s.CheckMask(child, inner); err != nil {
			return err
		}
	}
	return nil
}
