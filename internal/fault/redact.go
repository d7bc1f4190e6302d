package fault

import (
	"cmp"
	"encoding/base64"
	"index/suffixarray"
	"regexp"
	"slices"
	"sort"
	"strings"
)

const (
	redacted = "[redacted]"
	// minSecret is the shortest text that is hidden. Shorter values, such as
	// "true", are not secrets, and hiding them would garble messages.
	minSecret = 6
	// maxText is as much of one text as is kept. It holds the longest script twice.
	maxText = 512 << 10
)

var (
	tokenText  = regexp.MustCompile(`(?i)bearer\s+[\w.~+/=-]{8,}|ya29\.[\w.-]+`)
	base64Text = regexp.MustCompile(`[\w+/-]{8,}=*`)
	// The two alphabets of base64 differ in two letters.
	toStandardBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "")
)

// Redact hides access tokens in text, and every piece of the secrets that is six
// bytes or longer, even if it is escaped or in base64. It spares the everyday
// words that a script and a message may share by chance.
func Redact(text string, secrets []string) string { return newRedactor(secrets).hide(text) }

// A span is the bytes of a text from start up to end.
type span struct{ start, end int }

// A redactor finds pieces of secrets. It compares plain forms, in which escapes
// and spacing make no difference.
type redactor struct {
	index  *suffixarray.Index // of the secrets' plain forms; nil if there are none
	short  map[string]bool    // their lines that are too short to be telling by their length
	hidden map[string]string  // past results, as one error has its message in several places
}

func newRedactor(secrets []string) *redactor {
	r := &redactor{short: map[string]bool{}, hidden: map[string]string{}}
	var all []byte
	for _, secret := range secrets {
		if len(secret) < minSecret {
			continue
		}
		all = append(append(all, plain(secret).text...), 0)
		for line := range strings.Lines(secret) {
			line = strings.TrimSpace(line)
			if len(line) < longPiece {
				r.short[plain(line).text] = true
			}
		}
	}
	if len(all) > 0 {
		r.index = suffixarray.New(all)
	}
	return r
}

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "..."
}

func (r *redactor) hide(text string) string {
	_, seen := r.hidden[text]
	if !seen {
		r.hidden[text] = r.blot(clip(text))
	}
	return r.hidden[text]
}

func (r *redactor) blot(text string) string {
	var hidden []span
	for _, token := range tokenText.FindAllStringIndex(text, -1) {
		hidden = append(hidden, span{token[0], token[1]})
	}
	if r.index != nil {
		hidden = slices.Concat(hidden, r.quoted(text), r.encoded(text))
	}
	slices.SortFunc(hidden, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for i, s := range hidden {
		if i == 0 || s.start > done {
			out.WriteString(text[done:s.start] + redacted)
		}
		done = max(done, s.end)
	}
	return out.String() + text[done:]
}

// echoes returns the places where text is the same as some part of a secret.
func (r *redactor) echoes(text string) []span {
	if r.index == nil {
		return nil
	}
	v := plain(text)
	found := r.matches(v.text)
	for i, s := range found {
		found[i] = v.source(s)
	}
	return found
}

// quoted returns those echoes that are more than chance.
func (r *redactor) quoted(text string) []span {
	v := plain(text)
	var found []span
	for _, s := range r.matches(v.text) {
		if r.telling(v.text, s) {
			found = append(found, v.source(trim(v.text, s)))
		}
	}
	return found
}

// encoded returns the runs of base64 that hold a piece of a secret.
func (r *redactor) encoded(text string) []span {
	v := unescape(text)
	var found []span
	for _, at := range base64Text.FindAllStringIndex(v.text, -1) {
		run := toStandardBase64.Replace(v.text[at[0]:at[1]])
		// The run may have been cut anywhere in a group of four letters.
		for skip := range min(4, len(run)) {
			decoded, _ := base64.RawStdEncoding.DecodeString(run[skip:]) // all but a broken last group
			if len(r.matches(plain(string(decoded)).text)) > 0 {
				found = append(found, v.source(span{at[0], at[1]}))
				break
			}
		}
	}
	return found
}

// matches returns the longest pieces of a plain text that some secret has too.
func (r *redactor) matches(text string) []span {
	data := []byte(text)
	known := func(start, end int) bool { return end <= len(data) && len(r.index.Lookup(data[start:end], 1)) > 0 }
	var found []span
	for start, end := 0, 0; start < len(data); start++ {
		// A piece is new only if it reaches past the one before.
		least := max(start+minSecret, end+1)
		if !known(start, least) {
			continue
		}
		reach := 1
		for known(start, least+reach) {
			reach *= 2
		}
		end = least + sort.Search(reach-1, func(more int) bool { return !known(start, least+more+1) })
		found = append(found, span{start, end})
		// The next piece may begin inside this one.
		start = max(start, end-longWord-1)
	}
	return found
}

func trim(text string, s span) span {
	piece := text[s.start:s.end]
	return span{s.end - len(strings.TrimLeft(piece, " ")), s.start + len(strings.TrimRight(piece, " "))}
}
