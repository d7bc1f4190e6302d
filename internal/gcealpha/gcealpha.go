// Package gcealpha holds what the packages on Compute alpha share.
package gcealpha

import (
	"cmp"
	"context"
	"maps"
	"time"

	compute "google.golang.org/api/compute/v0.alpha"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/gce"
	"github.com/capq-go/capq/internal/lifecycle"
)

var services core.Slot[*compute.Service]

// Service returns c's client for Compute alpha. It must never be put in an
// interface, which would nearly double the size of a program.
func Service(c *core.Client) (*compute.Service, error) {
	return services.Get(c, func(c *core.Client) (*compute.Service, error) {
		s := c.Settings()
		return compute.NewService(context.Background(), s.Options(s.ComputeRoot+"/compute/alpha/")...)
	})
}

// Details converts a list of errors. Alpha has a type of the same shape for each place that has one.
func Details[E any](list *E) []capq.Detail {
	if list == nil {
		return nil
	}
	var details []capq.Detail
	for _, e := range lifecycle.Recast[compute.OperationError](list).Errors {
		if e == nil {
			continue
		}
		d := capq.Detail{Code: e.Code, Message: e.Message, Location: e.Location, Metadata: map[string]string{}}
		for _, more := range e.ErrorDetails {
			if more != nil && more.ErrorInfo != nil {
				d.Reason = more.ErrorInfo.Reason
				maps.Copy(d.Metadata, more.ErrorInfo.Metadatas)
			}
			if more != nil && more.QuotaInfo != nil {
				d.Quota, d.Limit = cmp.Or(more.QuotaInfo.LimitName, more.QuotaInfo.MetricName), more.QuotaInfo.Limit
			}
		}
		details = append(details, d)
	}
	return details
}

// Duration converts a duration, which may be nil.
func Duration(d *compute.Duration) time.Duration {
	if d == nil {
		return 0
	}
	return gce.Duration(d.Seconds, d.Nanos)
}

// Deadline returns the two forms of a queuing policy, which may be nil.
func Deadline(p *compute.QueuingPolicy) (time.Duration, time.Time) {
	if p == nil {
		return 0, time.Time{}
	}
	return Duration(p.ValidUntilDuration), lifecycle.Time(p.ValidUntilTime)
}
