package resizerequest

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/gce"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/names"
)

// ResizeRequest is a resize request as it was when it was read.
type ResizeRequest struct {
	Ref    Ref
	Name   string
	State  string // the service's word: CREATING, ACCEPTED, SUCCEEDED, FAILED or CANCELLED
	Status capq.Status

	Description          string
	ResizeBy             int // the number of VMs, whether or not they are named
	Count                int // the same as ResizeBy
	Instances            []string
	RequestedRunDuration time.Duration
	RequestID            string // set only by the call that created the request

	ID             uint64
	CreateTime     time.Time
	Kind           string
	SelfLink       string
	SelfLinkWithID string

	// Raw is Google's full object.
	Raw *computepb.InstanceGroupManagerResizeRequest
}

func convert(parent names.Ref, raw *computepb.InstanceGroupManagerResizeRequest) *ResizeRequest {
	status := raw.GetStatus()
	v := &ResizeRequest{
		Ref:                  refOf(parent.Named(raw.GetName())),
		Name:                 raw.GetName(),
		State:                raw.GetState(),
		Status:               gce.Status(raw.GetState(), details(status.GetError()), details(status.GetLastAttempt().GetError())),
		Description:          raw.GetDescription(),
		ResizeBy:             cmp.Or(len(raw.GetInstances()), int(raw.GetResizeBy())),
		RequestedRunDuration: gce.Duration(raw.GetRequestedRunDuration().GetSeconds(), int64(raw.GetRequestedRunDuration().GetNanos())),
		ID:                   raw.GetId(),
		CreateTime:           lifecycle.Time(raw.GetCreationTimestamp()),
		Kind:                 raw.GetKind(),
		SelfLink:             raw.GetSelfLink(),
		SelfLinkWithID:       raw.GetSelfLinkWithId(),
		Raw:                  raw,
	}
	v.Count = v.ResizeBy
	for _, instance := range raw.GetInstances() {
		v.Instances = append(v.Instances, instance.GetName())
	}
	return v
}

func details(list *computepb.Error) []capq.Detail {
	var details []capq.Detail
	for _, e := range list.GetErrors() {
		d := capq.Detail{Code: e.GetCode(), Message: e.GetMessage(), Location: e.GetLocation(), Metadata: map[string]string{}}
		for _, more := range e.GetErrorDetails() {
			d.Reason = cmp.Or(d.Reason, more.GetErrorInfo().GetReason())
			maps.Copy(d.Metadata, more.GetErrorInfo().GetMetadatas())
			if q := more.GetQuotaInfo(); q != nil {
				d.Quota, d.Limit = cmp.Or(q.GetLimitName(), q.GetMetricName()), q.GetLimit()
			}
		}
		details = append(details, d)
	}
	return details
}

var kind = &lifecycle.Kind[ResizeRequest]{
	Package: "resizerequest", Scheme: names.ResizeRequest, QueuedPace: gce.QueuedPace,
	Read: read, Page: page, Revoke: revoke, Remove: remove, Inspect: inspect, Destroy: destroy,

	Describe: func(v *ResizeRequest) lifecycle.Info { return gce.Info(v.Name, v.ID, v.CreateTime, v.Status) },
	Members:  func(v *ResizeRequest) []string { return slices.Sorted(slices.Values(v.Instances)) },
	Clone:    func(v *ResizeRequest) *ResizeRequest { return convert(v.Ref.internal(), proto.CloneOf(v.Raw)) },
	Stamp:    func(v *ResizeRequest, id string) { v.RequestID = id },
}
