package capqtest

import "time"

func tpuTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func (x *exchange) tpuOperation(op *operation) object {
	metadata := map[string]string{
		"@type": "type.googleapis.com/google.cloud.common.OperationMetadata", "createTime": tpuTime(op.began),
		"target": op.target, "verb": op.verb, "apiVersion": x.version,
	}
	o := object{"name": encode(op.path())}
	if op.done {
		o["done"], metadata["endTime"] = encode(true), tpuTime(op.ended)
		switch {
		case op.failure != nil:
			o["error"] = op.failure.rpcStatus()
		case op.result != nil && op.result.stage != gone:
			o["response"] = encode(decode[object](x.render(op.result.view, nil, renderKey{version: x.version})).
				with(map[string]string{"@type": "type.googleapis.com/google.cloud.tpu." + x.version + ".QueuedResource"}))
		default:
			o["response"] = encode(map[string]string{"@type": "type.googleapis.com/google.protobuf.Empty"})
		}
	}
	o["metadata"] = encode(metadata)
	return o
}
