package main

import (
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/capq-go/capq/acquire"
)

// A board shows a live line per candidate on a terminal, and a line per change elsewhere.
type board struct {
	out    *os.File
	labels []string
	live   bool
}

func newBoard(out *os.File, labels []string) *board {
	b := &board{out, labels, term.IsTerminal(int(out.Fd()))}
	if b.live {
		for _, label := range labels {
			_, _ = fmt.Fprintln(out, label)
		}
	}
	return b
}

func (b *board) show(o acquire.Outcome) {
	line := fmt.Sprintf("%-24s %-12s %s", b.labels[o.Index], o.Fate, o.Status.State)
	if o.Err != nil {
		line += " (failed)"
	}
	if up := len(b.labels) - o.Index; b.live {
		// Go up to the candidate's line, rewrite it, and come back.
		_, _ = fmt.Fprintf(b.out, "\x1b[%dF\x1b[2K%s\x1b[%dE", up, line, up)
	} else {
		_, _ = fmt.Fprintln(b.out, line)
	}
}
