package fault

import (
	"maps"
	"regexp"
	"strings"
)

// This file is for errors about a request whose script and keys are not at hand, so that they cannot be looked for.

var (
	// harmlessText is a link, a path, a code, or a quoted name that follows what it names.
	harmlessText = regexp.MustCompile(`['"]?\b(https://[\w.]+\.googleapis\.com|projects|zones|regions|(customC|c)onstraints)/[\w./:-]+['"]?|` +
		`\b(?i:field|instance|resource|zone|region|(sub)?network|template|group|reservation|disk|image|account|type|project|quota|limit|metric|required)` +
		`:? ['"][\w./:@\[\]-]+['"]|\b[A-Z]+(_[A-Z0-9]+)+\b[^=]`)
	// suspectText begins a quotation, a line of a script, or a word that is long enough to be a key.
	suspectText = regexp.MustCompile(`\B['"‘“` + "`" + `]|#!|\n|\S*[=$]|[\w+/]{20,}|\b\w*([A-Za-z]\d+\w*){3}`)
)

// MayQuoteSpec reports whether an error could repeat a script or a key. Those about capacity and quota do not.
func (d Detail) MayQuoteSpec() bool {
	return d.Code != "QUOTA_EXCEEDED" && !strings.Contains(d.Code, "RESOURCE_POOL_EXHAUSTED")
}

func (d Detail) withoutQuotes() Detail {
	d.Message, d.Metadata = cutAtQuote(d.Message), maps.Clone(d.Metadata)
	for key, value := range d.Metadata {
		d.Metadata[key] = cutAtQuote(value)
	}
	return d
}

// cutAtQuote drops all from the first thing that may be a secret, as a script has quotation marks of its own.
func cutAtQuote(text string) string {
	suspects := harmlessText.ReplaceAllStringFunc(text, func(s string) string { return strings.Repeat(" ", len(s)) })
	at := suspectText.FindStringIndex(suspects)
	if at == nil {
		return text
	}
	return text[:at[0]] + redacted
}
