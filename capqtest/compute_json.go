package capqtest

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

var pacific = time.FixedZone("Pacific", -8*3600)

func computeTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(pacific).Format("2006-01-02T15:04:05.000-07:00")
}

// link uses Google's host whichever was called, as the service does.
func (x *exchange) link(path string) string {
	return "https://www.googleapis.com/" + x.version + "/" + path
}

// computeResource returns o with the fields of every Compute resource.
func (x *exchange) computeResource(o object, kind string, at place, collection, name string, id uint64) object {
	number := strconv.FormatUint(id, 10)
	return o.with(map[string]string{
		"kind": "compute#" + kind, "id": number, "name": name, strings.TrimSuffix(at.scope, "s"): x.link(at.path()),
		"selfLink": x.link(collection + "/" + name), "selfLinkWithId": x.link(collection + "/" + number),
	})
}

func (x *exchange) computeRequest(v *view) object {
	kind := "instanceGroupManagerResizeRequest"
	if v.kind == computeQueued {
		kind = "queuedResource"
	}
	o := x.computeResource(v.body, kind, v.place, v.in.path, v.name, v.id).
		with(map[string]string{"creationTimestamp": computeTime(v.created), "state": v.state})
	status := object{}
	if !v.deadline.IsZero() {
		status["queuingPolicy"] = encode(map[string]string{"validUntilTime": computeTime(v.deadline)})
	}
	// Both kinds' fields are set here, and the schema keeps those that belong.
	if v.failure != nil && *v.failure != (Failure{}) {
		status["error"] = v.failure.problem().computeErrors()
		status["failedData"] = encode(object{"error": status["error"]})
	}
	if v.state == "PROVISIONING" || v.state == "SUCCEEDED" {
		status["provisioningOperations"] = encode([]string{x.link(v.place.path() + "/operations/bulk-insert-" + o.text("id"))})
	}
	if v.stockout {
		estimate := "9999-12-31T23:59:59Z"
		if !v.estimate.IsZero() {
			estimate = v.estimate.UTC().Format(time.RFC3339)
		}
		p := problem{code: stockoutCode + "_WITH_DETAILS", message: "Waiting for resources. Currently there are not enough resources available to fulfill the request.",
			detail: &errorDetail{ErrorInfo: &errorInfo{"resource_availability", "compute.googleapis.com", map[string]string{"estimatedAvailabilityTime": estimate}}}}
		status["lastAttempt"] = encode(object{"error": p.computeErrors()})
	}
	if o["status"] = encode(status); v.names == nil {
		o["resizeBy"], o["count"] = encode(v.size), encode(v.size)
	}
	return o
}

func (x *exchange) computeOperation(op *operation) object {
	fields := map[string]string{
		"operationType": op.verb, "targetLink": x.link(op.target), "clientOperationId": op.requestID,
		"insertTime": computeTime(op.began), "startTime": computeTime(op.began), "status": "RUNNING",
	}
	if op.targetID != 0 {
		fields["targetId"] = strconv.FormatUint(op.targetID, 10)
	}
	o := object{"progress": encode(0)}
	if op.done {
		fields["status"], fields["endTime"], o["progress"] = "DONE", computeTime(op.due), encode(100)
	}
	if p := op.failure; op.done && p != nil {
		if o["error"] = p.computeErrors(); p.status != 0 {
			o["httpErrorStatusCode"], fields["httpErrorMessage"] = encode(p.status), strings.ToUpper(http.StatusText(p.status))
		}
	}
	return x.computeResource(o.with(fields), "operation", op.place, op.path()+"/operations", op.name, op.id)
}
