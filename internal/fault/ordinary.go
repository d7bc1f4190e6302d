package fault

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// longWord is the length from which a part of a word is not shared by chance.
	longWord = 8
	// longPiece is the length from which one unusual character makes a piece telling.
	longPiece = 12
	// prosePunctuation is what messages have between their words.
	prosePunctuation = ` .,:;'"/()[]_-`
)

var (
	regionText  = regexp.MustCompile(`^(north|south|east|west|central)+\d\d?$`)
	lettersText = regexp.MustCompile(`^[A-Za-z]+$`)
)

// vocabulary is the words of Google's messages. A script or a metadata value may
// have them too, and that must not blot them out of a message.
var vocabulary = slices.Sorted(strings.FieldsSeq(`
	a about accelerator accepted access account active address addresses after again all allocate allocated allocation allowed alpha
	already an and another any api are argument as asia at attempt available availability b backend bad be because been before being
	busy but by c call caller can cancel canceled cancelled cannot capacity check cloud code com compute concurrent condition
	configuration constraint constraints contact could cpus create created creating creation credentials current currently d deadline
	default delete deleted deleting denied details did different disabled disk disks do documentation does duration during enable
	enabled enough error errors europe exceeded exhausted exist exists expected external f failed failure false field flex for forbidden
	format found from fulfill fulfilled global google googleapis gpu gpus group groups has have https if image in information instance
	instances insufficient internal invalid ip is it its key label labels later length limit location locations long machine manager
	match maximum may message metadata metric minimum minute missing model more must name network networks no node nodes not number
	occurred of on one only operation operations or organization out parameter per permission permissions please policy pool
	precondition preemptible preempted project projects properties provisioning queue queued quota rate reached ready reason region
	regions request requested requests required reservation reservations reserved resize resource resources retry running
	scheduling script second see server service should size specified spot standard start startup state status stockout subnetwork
	subnetworks support supported template temporarily than that the there this time timeout to too tpu true try type unable
	unavailable unknown unsupported until us use used user using valid value version violated violates vm vms wait waiting was were
	when where which while will with within without www yet you your zone zones`))

func ordinary(word string) bool {
	_, found := slices.BinarySearch(vocabulary, strings.ToLower(word))
	return found || regionText.MatchString(word)
}

// telling reports whether a piece of a plain text, which a secret has too, would
// give some of that secret away.
func (r *redactor) telling(text string, piece span) bool {
	unusual := countUnusual(text, piece)
	switch {
	case unusual >= minSecret, fillsQuotation(text, piece):
		return true
	case piece.end-piece.start >= longPiece:
		return unusual > 0
	}
	// A few short words are shared by chance, unless they are a whole line of the secret.
	bare := strings.TrimSpace(text[piece.start:piece.end])
	return unusual > 0 && len(bare) >= minSecret && (r.short[bare] || !strings.Contains(bare, " "))
}

func fillsQuotation(text string, piece span) bool {
	if piece.start == 0 || !strings.ContainsAny(text[piece.start-1:piece.start], "'\"`") {
		return false
	}
	mark, rest := text[piece.start-1:piece.start], text[piece.end:]
	return strings.HasPrefix(rest, mark) || strings.HasPrefix(rest, "...")
}

// countUnusual counts the bytes of a piece that are not part of everyday prose.
func countUnusual(text string, piece span) int {
	count := 0
	for i := piece.start; i < piece.end; {
		if !inWord(text[i]) {
			if strings.IndexByte(prosePunctuation, text[i]) < 0 {
				count++
			}
			i++
			continue
		}
		start := i
		for i < piece.end && inWord(text[i]) {
			i++
		}
		part, word := text[start:i], wordAround(text, span{start, i})
		byChance := part != word && len(part) < longWord && lettersText.MatchString(word)
		if !ordinary(word) && !ordinary(part) && !byChance {
			count += len(part)
		}
	}
	return count
}

// wordAround widens s to the word that it is part of, by a few letters each way at most.
func wordAround(text string, s span) string {
	start, end := s.start, s.end
	for start > max(0, s.start-2*longWord) && inWord(text[start-1]) {
		start--
	}
	for end < min(len(text), s.end+2*longWord) && inWord(text[end]) {
		end++
	}
	return text[start:end]
}

func inWord(b byte) bool { return b >= utf8.RuneSelf || isWordChar(rune(b)) }
