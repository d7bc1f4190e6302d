package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// This file reads Google's discovery documents. It shares nothing with the
// emulator's own tables, which it is there to check.

type jsonSchema struct {
	Type, Format, Location      string
	Ref                         string `json:"$ref"`
	Enum                        []string
	Items, AdditionalProperties *jsonSchema
	Properties                  map[string]*jsonSchema
}

type apiMethod struct {
	ID, HTTPMethod, FlatPath string
	Parameters               map[string]*jsonSchema
	Request, Response        *jsonSchema
	path                     *regexp.Regexp
}

type apiResource struct {
	Methods   map[string]*apiMethod
	Resources map[string]*apiResource
}

type discovery struct {
	apiResource
	ServicePath string
	Parameters  map[string]*jsonSchema
	Schemas     map[string]*jsonSchema
	methods     []*apiMethod
}

var variable = regexp.MustCompile(`\{\w+\}`)

// discoveries is keyed by the prefix of each version's paths.
var discoveries = sync.OnceValues(func() (map[string]*discovery, error) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	if err != nil {
		return nil, err
	}
	all := map[string]*discovery{}
	for prefix, file := range map[string]string{
		"/compute/v1/": "compute/v1/compute", "/compute/beta/": "compute/v0.beta/compute", "/compute/alpha/": "compute/v0.alpha/compute",
		"/v2/": "tpu/v2/tpu", "/v2alpha1/": "tpu/v2alpha1/tpu",
	} {
		data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), file+"-api.json"))
		d := &discovery{}
		if err = errors.Join(err, json.Unmarshal(data, d)); err != nil {
			return nil, err
		}
		d.index(&d.apiResource)
		all[prefix] = d
	}
	return all, nil
})

func (d *discovery) index(r *apiResource) {
	for _, m := range r.Methods {
		m.path = regexp.MustCompile("^/" + d.ServicePath + variable.ReplaceAllString(m.FlatPath, "[^/:]+") + "$")
		d.methods = append(d.methods, m)
	}
	for _, inner := range r.Resources {
		d.index(inner)
	}
}

// An exchange is a call and its reply.
type exchange struct {
	method      string
	url         *url.URL
	mask        string
	sent, reply string
	status      int
}

// check returns the ID of the method that x calls, and the first way in which it breaks the contract.
func (x exchange) check(all map[string]*discovery) (id string, err error) {
	for prefix, d := range all {
		if !strings.HasPrefix(x.url.Path, prefix) {
			continue
		}
		for _, m := range d.methods {
			if m.HTTPMethod == x.method && m.path.MatchString(x.url.Path) {
				return prefix + m.ID, d.checkExchange(m, x)
			}
		}
	}
	return "", errors.New("no such method")
}

func (d *discovery) checkExchange(m *apiMethod, x exchange) error {
	errs := []error{d.checkMask(m.Response, x.mask+x.url.Query().Get("fields"))}
	for name, values := range x.url.Query() {
		p := m.Parameters[name]
		if p == nil {
			p = d.Parameters[name]
		}
		if p == nil || p.Location != "query" {
			return fmt.Errorf("no parameter %s", name)
		}
		if p.Type == "string" {
			values[0] = strconv.Quote(values[0])
		}
		errs = append(errs, d.checkValue(p, name, json.RawMessage(values[0])))
	}
	if x.sent != "" && m.Request == nil {
		return errors.New("the method takes no body")
	} else if x.sent != "" {
		errs = append(errs, d.checkValue(m.Request, "request", json.RawMessage(x.sent)))
	}
	if x.status == 200 {
		errs = append(errs, d.checkValue(m.Response, "reply", json.RawMessage(x.reply)))
	}
	return errors.Join(errs...)
}

func (d *discovery) resolve(s *jsonSchema) *jsonSchema {
	if s.Items != nil {
		s = s.Items
	}
	if s.Ref != "" {
		return d.Schemas[s.Ref]
	}
	return s
}

var maskToken = regexp.MustCompile(`\w+|.`)

func (d *discovery) checkMask(root *jsonSchema, mask string) error {
	scopes := []*jsonSchema{d.resolve(root)}
	at := scopes[0]
	for _, token := range maskToken.FindAllString(mask, -1) {
		switch token {
		case "/":
		case "(":
			scopes = append(scopes, at)
		case ")":
			scopes = scopes[:len(scopes)-1]
		case ",":
			at = scopes[len(scopes)-1]
		default:
			if at.Properties[token] == nil {
				return fmt.Errorf("the mask has no field %s", token)
			}
			at = d.resolve(at.Properties[token])
		}
	}
	return nil
}

func (d *discovery) checkValue(s *jsonSchema, path string, data json.RawMessage) (err error) {
	if s.Ref != "" {
		s = d.Schemas[s.Ref]
	}
	switch s.Type {
	case "object":
		var fields map[string]json.RawMessage
		err = json.Unmarshal(data, &fields)
		for name, value := range fields {
			field := s.Properties[name]
			if field == nil {
				field = s.AdditionalProperties
			}
			if field == nil {
				return fmt.Errorf("%s has no field %s", path, name)
			}
			err = errors.Join(err, d.checkValue(field, path+"."+name, value))
		}
		return err
	case "array":
		var items []json.RawMessage
		err = json.Unmarshal(data, &items)
		for _, item := range items {
			err = errors.Join(err, d.checkValue(s.Items, path+"[]", item))
		}
		return err
	case "string":
		var text string
		err = json.Unmarshal(data, &text)
		switch {
		case err != nil:
		case s.Enum != nil && !slices.Contains(s.Enum, text):
			err = errors.New("not in the enum")
		case strings.HasSuffix(s.Format, "int64"):
			_, err = strconv.ParseUint(text, 10, 64)
		case s.Format == "google-datetime":
			_, err = time.Parse(time.RFC3339, text)
		case s.Format == "google-duration":
			_, err = strconv.ParseFloat(strings.Replace(text+"!", "s!", "", 1), 64)
		}
	case "integer":
		err = json.Unmarshal(data, new(int64))
	case "number":
		err = json.Unmarshal(data, new(float64))
	case "boolean":
		err = json.Unmarshal(data, new(bool))
	}
	if err != nil {
		return fmt.Errorf("%s is %s: %w", path, data, err)
	}
	return nil
}
