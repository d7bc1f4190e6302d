package capqtest

import (
	"encoding/json"
	"maps"
	"strconv"
)

// An object is JSON whose fields are left as they were sent, so that the
// emulator returns whatever a version allows without a struct for each.
type object map[string]json.RawMessage

// encode marshals plain data, which cannot fail.
func encode[T any](v T) json.RawMessage {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// decode unmarshals data that has passed the schema. What is absent gives the zero value.
func decode[T any](data json.RawMessage) (v T) {
	if data == nil {
		return v
	}
	_ = json.Unmarshal(data, &v)
	return v
}

// with returns a copy of o with the given text fields, other than empty ones.
func (o object) with(fields map[string]string) object {
	copied := make(object, len(o)+len(fields))
	maps.Copy(copied, o)
	for key, text := range fields {
		if text != "" {
			copied[key] = encode(text)
		}
	}
	return copied
}

// without returns a copy of o that lacks some fields.
func (o object) without(fields ...string) object {
	copied := o.with(nil)
	for _, field := range fields {
		delete(copied, field)
	}
	return copied
}

// patched returns a copy of o with the fields of patch, merging those that are objects.
func (o object) patched(patch object) object {
	merged := o.with(nil)
	for field, value := range patch {
		merged[field] = value
		if o.at(field) != nil && patch.at(field) != nil {
			merged[field] = encode(o.at(field).patched(patch.at(field)))
		}
	}
	return merged
}

func (o object) has(key string) bool    { return o[key] != nil && string(o[key]) != "null" }
func (o object) text(key string) string { return decode[string](o[key]) }
func (o object) at(key string) object   { return decode[object](o[key]) }

func (o object) all(key string) []object { return decode[[]object](o[key]) }

// number reads an integer, which may be quoted.
func (o object) number(key string) int {
	n, _ := strconv.Atoi(decode[json.Number](o[key]).String()) // too large gives the largest
	return n
}
