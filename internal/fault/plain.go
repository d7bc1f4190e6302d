package fault

import (
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxEscapes is how many layers of escaping are undone, as when JSON is quoted in JSON in a URL.
const maxEscapes = 4

var entityText = regexp.MustCompile(`^&#?\w{2,6};`)

// A view is a text rewritten, which remembers where each of its bytes came from.
type view struct {
	text string
	from []int // an offset in the source for each byte, and one for the end
}

// source returns the part of the source that s was made from.
func (v view) source(s span) span { return span{v.from[s.start], v.from[s.end]} }

// A rule reads size bytes at the start of a text, and says what they stand for.
// A size of zero leaves the first byte as it is.
type rule func(text string) (value string, size int)

func (v view) rewrite(read rule) view {
	text := make([]byte, 0, len(v.text))
	from := make([]int, 0, len(v.from))
	for i := 0; i < len(v.text); {
		value, size := read(v.text[i:])
		if size == 0 {
			value, size = v.text[i:i+1], 1
		}
		text = append(text, value...)
		for range len(value) {
			from = append(from, v.from[i])
		}
		i += size
	}
	return view{string(text), append(from, v.from[len(v.text)])}
}

// plain returns the form in which texts are compared: no escapes, and single spaces.
func plain(text string) view { return unescape(text).rewrite(readSpace) }

func unescape(text string) view {
	v := view{text, make([]int, len(text)+1)}
	for i := range v.from {
		v.from[i] = i
	}
	for range maxEscapes {
		next := v.rewrite(readEscape)
		if next.text == v.text {
			break
		}
		v = next
	}
	return v
}

// readSpace takes a plus sign for a space, as a URL's query does.
func readSpace(text string) (string, int) {
	size := 0
	for size < len(text) && strings.IndexByte(" \t\r\n+", text[size]) >= 0 {
		size++
	}
	return " ", size
}

// readEscape reads an escape of Go, C, JSON, a URL or HTML.
func readEscape(text string) (string, int) {
	switch {
	case len(text) < 2:
	case text[0] == '\\':
		return readBackslash(text)
	case text[0] == '%' && len(text) >= 3:
		value, err := url.PathUnescape(text[:3])
		if err == nil {
			return value, 3
		}
	case text[0] == '&':
		entity := entityText.FindString(text[:min(len(text), 9)])
		return html.UnescapeString(entity), len(entity)
	}
	return "", 0
}

func readBackslash(text string) (string, int) {
	if strings.IndexByte(`"'/`, text[1]) >= 0 {
		return text[1:2], 2
	}
	// JSON writes a character outside the basic plane as two escapes.
	if len(text) >= 12 && text[1] == 'u' && text[6:8] == `\u` {
		high, _ := strconv.ParseUint(text[2:6], 16, 16) // zero is no half of a pair
		low, _ := strconv.ParseUint(text[8:12], 16, 16)
		char := utf16.DecodeRune(rune(high), rune(low))
		if char != utf8.RuneError {
			return string(char), 12
		}
	}
	char, multibyte, rest, err := strconv.UnquoteChar(text, 0)
	switch {
	case err != nil:
		return "", 0
	case multibyte:
		return string(char), len(text) - len(rest)
	}
	return string([]byte{byte(char)}), len(text) - len(rest)
}
