package capq

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// A class is a row of the one table that classifies HTTP errors, failed
// operations and failed requests.
type class struct {
	err      error
	label    string   // for logs, spans and metrics
	codes    []string // in upper case with no underscores, as the services spell them both ways
	statuses []int    // for errors that have none of the codes in the table
	advice   string
}

// An error that matches several classes is described by the first.
var classes = []class{
	{err: ErrOutcomeUnknown, label: "outcome_unknown",
		advice: "It may yet take effect: read the request, or call Ensure or Delete with this name"},
	{err: ErrMachinesUnknown, label: "machines_unknown",
		advice: "Create requests with Instances to avoid this. For this one, delete the VMs yourself, then Delete with capq.KeepMachines()"},
	{err: ErrFulfilled, label: "fulfilled"},
	{err: ErrClosed, label: "closed"},
	{err: ErrStockout, label: "stockout",
		advice: "Try another zone or tier, or try later"},
	{err: ErrQuota, label: "quota", codes: []string{"QUOTAEXCEEDED", "LIMITEXCEEDED", "RESOURCEQUOTAEXCEEDED", "DAILYLIMITEXCEEDED"},
		advice: "Delete requests that you no longer need (see Sweep), or ask Google for more quota"},
	{err: ErrUnfulfilled, label: "unfulfilled",
		advice: "Queue again with Ensure, or Delete the request"},
	{err: ErrRateLimited, label: "rate_limited", statuses: []int{http.StatusTooManyRequests},
		codes:  []string{"RATELIMITEXCEEDED", "USERRATELIMITEXCEEDED", "CONCURRENTOPERATIONSQUOTAEXCEEDED", "RESOURCEOPERATIONRATEEXCEEDED"},
		advice: "Share one Client, lower Config.MaxPollRate, or ask Google for a higher rate"},
	{err: ErrAlreadyExists, label: "already_exists", statuses: []int{http.StatusConflict},
		codes:  []string{"ALREADYEXISTS", "RESOURCEALREADYEXISTS"},
		advice: "Choose another name or Delete that request; Ensure attaches to one with the same spec"},
	{err: ErrPermission, label: "permission", statuses: []int{http.StatusUnauthorized, http.StatusForbidden},
		codes:  []string{"PERMISSIONDENIED", "PERMISSIONSERROR", "UNAUTHENTICATED", "FORBIDDEN", "ACCESSNOTCONFIGURED"},
		advice: "Check the credentials, their IAM roles, and that the API is enabled for the project"},
	{err: ErrWrongState, label: "wrong_state", statuses: []int{http.StatusPreconditionFailed},
		codes:  append([]string{"CONDITIONNOTMET", "FAILEDPRECONDITION"}, busyCodes...),
		advice: "Get the request to see its state"},
	{err: ErrNotFound, label: "not_found", statuses: []int{http.StatusNotFound},
		codes:  []string{"NOTFOUND", "RESOURCENOTFOUND"},
		advice: "Check the project, zone and names, and whether someone deleted it"},
	{err: ErrInvalid, label: "invalid", statuses: []int{http.StatusBadRequest},
		codes:  []string{"INVALIDARGUMENT", "INVALIDFIELDVALUE", "INVALIDUSAGE", "OUTOFRANGE"},
		advice: "Correct the request; sending it again will not help"},
	{err: context.DeadlineExceeded, label: "deadline_exceeded"},
	{err: context.Canceled, label: "canceled"},
}

// busyCodes are refusals that pass by themselves.
var busyCodes = []string{"RESOURCENOTREADY", "OPERATIONINPROGRESS", "ABORTED"}

// The TPU API gives one code for stockouts, standing quotas and rate limits, so
// only its message can tell them apart.
var (
	stockoutText = regexp.MustCompile(`(?i)no more capacity|insufficient (reserved )?capacity|stockout|does not have enough resources`)
	perTimeText  = regexp.MustCompile(`(?i)per[ -]?(\d+ ?)?(minute|second)|qps`)
)

func fold(code string) string { return strings.ToUpper(strings.ReplaceAll(code, "_", "")) }

// classify returns the classes of a service's error, by reason before status.
func classify(status int, details []Detail) []error {
	var found []error
	for _, d := range details {
		if err := classifyDetail(status, d); err != nil {
			found = append(found, err)
		}
	}
	// A 404 with no details came from something between us and the service.
	if len(found) > 0 || (status == http.StatusNotFound && len(details) == 0) {
		return found
	}
	for _, c := range classes {
		if slices.Contains(c.statuses, status) {
			return []error{c.err}
		}
	}
	return nil
}

func classifyDetail(status int, d Detail) error {
	code := fold(d.Code)
	exhausted := code == "RESOURCEEXHAUSTED" || status == http.StatusTooManyRequests
	switch {
	case strings.Contains(code+fold(d.Reason), "RESOURCEPOOLEXHAUSTED"),
		(exhausted || code == "UNAVAILABLE" || code == "INTERNAL") && stockoutText.MatchString(d.Message):
		return ErrStockout
	case (exhausted || status == http.StatusForbidden || d.Quota != "") && perTimeText.MatchString(d.Message+d.Quota):
		return ErrRateLimited
	}
	if err := classifyCode(d.Reason); err != nil {
		return err
	}
	// Before the code, as any 429 may carry the old reason rateLimitExceeded.
	if exhausted && d.Quota != "" {
		return ErrQuota
	}
	if code == "RESOURCEEXHAUSTED" && status == 0 {
		if strings.Contains(strings.ToLower(d.Message), "quota") {
			return ErrQuota
		}
		return ErrStockout
	}
	err := classifyCode(code)
	if errors.Is(err, ErrNotFound) && status != 0 && status != http.StatusNotFound {
		return nil // only a 404 says that the resource called is gone
	}
	return err
}

func classifyCode(code string) error {
	code = fold(code)
	for _, c := range classes {
		if slices.Contains(c.codes, code) {
			return c.err
		}
	}
	return nil
}

func classOf(err error) *class {
	for i := range classes {
		if errors.Is(err, classes[i].err) {
			return &classes[i]
		}
	}
	return nil
}

func label(err error) string {
	if c := classOf(err); c != nil {
		return c.label
	}
	return "unavailable"
}
