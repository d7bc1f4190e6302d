package fault

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// One code may stand for several things: the TPU API has one for stockouts,
// standing quotas and rate limits, and a policy's refusal comes under any code.
// Only the service's words can tell them apart.
var (
	stockoutText = regexp.MustCompile(`(?i)no more capacity|(insufficient|not enough|out of) (\w+ )?capacity|(\b|_)stockout\b|` +
		`does not have enough resources|resource_pool_exhausted`)
	fullReservationText = regexp.MustCompile(`(?i)reservations?\b.*\b(not|n't) have (any |enough |sufficient )?(available )?(resources|capacity)|` +
		`no available resources in|insufficient reserved capacity`)
	noReservationText = regexp.MustCompile(`(?i)\breservation\W+(was |is )?(not found|does not exist)`)
	rateText          = regexp.MustCompile(`(?i)per[ _-]?(\d+[ _]?)?(minute|second)|\bqps\b|\brate limit`)
	quotaText         = regexp.MustCompile(`(?i)\b(quotas?|limits?)\b`)
	policyText        = regexp.MustCompile(`(?i)constraints/\w|(\b|_)org(ani[sz]ation(al|'s)?)?[ _-]?polic(y|ies)|\bconstraint\b.*\bviolated for project`)
	refusalText       = regexp.MustCompile(`(?i)violat|denied|prohibit|block|restrict|not allowed|disallow|forbid`)
	disabledText      = regexp.MustCompile(`(?i)\bAPI\b.* (has not been used in|is not enabled|is disabled)|alpha access|access to .*\balpha\b|\balpha api\b`)
)

// A statement is a Detail beside the part of its message that the service wrote itself.
type statement struct {
	Detail
	words string
}

func fold(code string) string { return strings.ToUpper(strings.ReplaceAll(code, "_", "")) }

func (s statement) hasCode(codes ...string) bool {
	return slices.Contains(codes, fold(s.Code)) || slices.Contains(codes, fold(s.Reason))
}

// classify returns the classes of a service's error, by reason before status.
func classify(status int, statements []statement, in Input) []error {
	var found []error
	for _, s := range statements {
		class := s.class(status, in)
		if class != nil {
			found = append(found, class)
		}
	}
	switch {
	case len(found) > 0:
		return found
	case slices.ContainsFunc(statements, func(s statement) bool { return s.hasCode("VMMINCOUNTNOTREACHED") }):
		// This code yields to the cause that is listed after it, if there is one.
		return []error{ErrStockout}
	case status == http.StatusNotFound && len(statements) == 0:
		// It came from something between us and the service.
		return nil
	}
	for _, c := range classes {
		if slices.Contains(c.statuses, status) {
			return []error{c.err}
		}
	}
	return nil
}

func (s statement) class(status int, in Input) error {
	code := fold(s.Code)
	byCode, byReason := classOfCode(s.Code), classOfCode(s.Reason)
	exhausted := code == "RESOURCEEXHAUSTED" || status == http.StatusTooManyRequests
	// A refusal of bad input may repeat that input with no quotation marks.
	vague := exhausted || errors.Is(byCode, ErrWrongState) || (byCode == nil && status/100 != 4)
	switch {
	case strings.Contains(code+fold(s.Reason), "RESOURCEPOOLEXHAUSTED"):
		return ErrStockout
	case s.citesPolicy(status):
		return ErrPermission
	case fullReservationText.MatchString(s.words), vague && stockoutText.MatchString(s.words):
		return ErrStockout
	case in.Spot && !in.Reservation && noReservationText.MatchString(s.words):
		// The reservation is Google's own pool of spare capacity.
		return ErrStockout
	case (exhausted || status == http.StatusForbidden || s.Quota != "") && rateText.MatchString(s.words+" "+s.Quota):
		return ErrRateLimited
	case byReason != nil:
		return byReason
	case exhausted && s.Quota != "":
		// Before the code, as any 429 may carry the old reason rateLimitExceeded.
		return ErrQuota
	case code == "RESOURCEEXHAUSTED" && status == 0 && quotaText.MatchString(s.words):
		return ErrQuota
	case code == "RESOURCEEXHAUSTED" && status == 0:
		return ErrStockout
	case errors.Is(byCode, ErrNotFound) && status != 0 && status != http.StatusNotFound:
		// Only a 404 says that the resource called is gone.
		return nil
	}
	return byCode
}

// citesPolicy reports whether an organisation policy forbids the request.
func (s statement) citesPolicy(status int) bool {
	if !policyText.MatchString(s.Code + " " + s.Reason + " " + s.words) {
		return false
	}
	// A service in trouble may only have failed to look the policy up.
	inTrouble := status >= 500 || s.hasCode("INTERNAL", "INTERNALERROR", "UNAVAILABLE")
	return !inTrouble || refusalText.MatchString(s.Reason+" "+s.words)
}

// saysDisabled reports whether a refusal is about the API as a whole.
func (s statement) saysDisabled() bool {
	return s.hasCode(disabledCodes...) || disabledText.MatchString(s.words)
}

func classOfCode(code string) error {
	code = fold(code)
	for _, c := range classes {
		if slices.Contains(c.codes, code) {
			return c.err
		}
	}
	return nil
}
