package fault

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/googleapis/gax-go/v2/apierror"
	"google.golang.org/api/googleapi"
)

const (
	token  = "hf_Zq81xKv0Lm3Tt7RwB2"
	script = "#!/bin/bash\n# Wait for the network, and check that the instance is ready.\nexport HF_TOKEN=\"" + token + "\" <é😀> && train --zone us-central1-a\n"
)

func asJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

var quotings = map[string]func(string) string{
	"as it is":     func(s string) string { return s },
	"JSON":         asJSON,
	"JSON in JSON": func(s string) string { return asJSON(asJSON(s)) },
	"Go":           strconv.QuoteToASCII,
	"query":        url.QueryEscape,
	"path":         url.PathEscape,
	"HTML":         html.EscapeString,
	"one line":     func(s string) string { return strings.ReplaceAll(s, "\n", " ") },
	"base64":       func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
	"URL base64":   func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
}

// leak returns a piece of secret that text still has, as it is or in base64.
func leak(text, secret string) string {
	for i := 0; i+minSecret <= len(secret); i++ {
		piece := secret[i : i+minSecret]
		if strings.Contains(text, piece) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(piece))) {
			return piece
		}
	}
	return ""
}

func TestNoPartOfASecretSurvives(t *testing.T) {
	r := newRedactor([]string{script})
	for name, quote := range quotings {
		whole := quote(script)
		for cut := range len(script) {
			for _, quoted := range []string{quote(script[:cut]), quote(script[cut:]), whole[:cut], whole[cut:], quote(script[cut:min(cut+9, len(script))])} {
				for _, format := range []string{"Bad value '%s...' here", "Bad value %s here"} {
					got := r.hide(fmt.Sprintf(format, quoted))
					if leak(got, token) != "" || !strings.HasPrefix(got, "Bad val") || !strings.HasSuffix(got, "ere") {
						t.Fatalf("%s, cut at %d: %q", name, cut, got)
					}
				}
			}
		}
	}
}

func TestRedact(t *testing.T) {
	for _, c := range []struct{ secret, text, want string }{
		{script, "Bad value '" + script + "'.", "Bad value '[redacted]\n'."},
		{token, "near " + token[:10] + "\n" + token[10:], "near [redacted]\n[redacted]"},
		{"hunter", "the password hunter is weak", "the password [redacted] is weak"},
		{"my dog", "my dog is not allowed", "[redacted] is not allowed"},
		{"correct horse battery staple", "near horse battery st", "near [redacted]"},
		{"no more capacity", "Bad value 'no more capacity'", "Bad value '[redacted]'"},
		{"p@$$ \"w\"", `Bad value p%40%24%24+%22w%22`, "Bad value [redacted]"},
		{"пароль😀", `Bad value \u043f\u0430\u0440\u043e\u043b\u044c\ud83d\ude00`, "Bad value [redacted]"},
		{"", "sent Bearer abcd.efgh and ya29.abc", "sent [redacted] and [redacted]"},
	} {
		if got := Redact(c.text, []string{c.secret}); got != c.want {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestOrdinaryMessagesAreLeftAlone(t *testing.T) {
	secrets := []string{script, "true", "capacity", "us-central1-a", "default", longScript(),
		"# If the resource was not found, or the quota is exceeded in this region, try again in another zone.\ncurl metadata/projects/zones/"}
	for _, message := range []string{
		"There is no more capacity in the zone; you can try in another zone where Cloud TPU Nodes are offered.",
		"The resource 'projects/acme/zones/us-central1-a/instances/job-0' was not found",
		"The resource 'projects/acme/global/networks/default' is not ready",
		"Quota 'NVIDIA_H100_GPUS' exceeded. Limit: 8.0 in region us-central1.",
		"Constraint constraints/compute.vmExternalIpAccess violated for project 1234.",
	} {
		if got := Redact(message, secrets); got != message {
			t.Errorf("got %q", got)
		}
	}
}

func TestEveryFieldIsRedacted(t *testing.T) {
	in := Input{Secrets: []string{script, "until 2027-03-01"}}
	const estimate = "2027-03-01T00:00:00Z"
	given := []Detail{{Message: script, Location: "metadata[" + token + "]", Metadata: map[string]string{token: script, "estimatedAvailabilityTime": estimate}}}
	got := OfRequest(given, in).Details
	if leak(fmt.Sprintf("%#v", got), token) != "" || got[0].Metadata["estimatedAvailabilityTime"] != estimate {
		t.Errorf("got %#v", got)
	}
	if given[0].Message != script || given[0].Metadata[token] != script {
		t.Error("the details given were changed")
	}

	f := Judge(reply(400, strings.ReplaceAll(`"message":S,"errors":[{"message":S}],"details":[
		{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"BAD","metadata":{"value":S}}]`, "S", asJSON(script))), in)
	google, _ := errors.AsType[*googleapi.Error](f)
	parsed, _ := errors.AsType[*apierror.APIError](f)
	text := fmt.Sprintf("%v %#v %#v %v", f, f.Err, google, parsed)
	if leak(text, token) != "" || !json.Valid([]byte(google.Body)) || parsed.Reason() != "BAD" {
		t.Error(text)
	}
}

// Whatever surrounds a key in a script, and however the script is cut and quoted, the key is hidden.
func FuzzRedact(f *testing.F) {
	f.Add("export KEY='", "'\n", uint8(3), uint8(0))
	f.Add(`printf "\\u00e9 %s `, "&amp;\xff", uint8(20), uint8(9))
	f.Fuzz(func(t *testing.T, before, after string, dropFirst, dropLast uint8) {
		key := fmt.Sprintf("%x", sha256.Sum256([]byte(before+after)))[:24]
		secret := before + "=Z" + key + after
		piece := secret[min(int(dropFirst), len(secret)):]
		piece = piece[:max(0, len(piece)-int(dropLast))]
		r := newRedactor([]string{secret})
		for name, quote := range quotings {
			text := "Bad value " + quote(piece)
			if got := r.hide(text); leak(got, key) != "" {
				t.Fatalf("%s: %q became %q", name, text, got)
			}
			ownWords(text, r.echoes(text))
		}
	})
}

// longScript is as long as a metadata value may be.
func longScript() string {
	var s strings.Builder
	for i := 0; s.Len() < 256<<10; i++ {
		fmt.Fprintf(&s, "echo \"step %d\" %x\n", i, sha256.Sum256(fmt.Append(nil, i)))
	}
	return s.String()
}

func BenchmarkJudgeWithALongScript(b *testing.B) {
	long := longScript()
	for name, quoted := range map[string]string{"its start": long[:100], "all of it": long, "a repeated letter": strings.Repeat("a", len(long))} {
		err := reply(400, `"message":`+asJSON("Bad value '"+quoted+"'"))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_ = Judge(err, Input{Secrets: []string{long, "aaaaaaaa"}})
			}
		})
	}
}
