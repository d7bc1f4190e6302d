package main

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
)

// This file has the probes that serve several kinds.

// marker is a label and a metadata key, which a reply should give back.
const marker = "capq-check"

type named struct{ Name string }

// lists reports whether a collection has the life's request.
func (l *life) lists(ctx context.Context, collection string) (bool, error) {
	type page struct {
		Items, QueuedResources []named
		NextPageToken          string
	}
	for query := ""; ; {
		p, err := get[page](ctx, l, collection+query)
		found := slices.ContainsFunc(append(p.Items, p.QueuedResources...), func(item named) bool {
			return path.Base(item.Name) == path.Base(l.resource)
		})
		if err != nil || found || p.NextPageToken == "" {
			return found, err
		}
		query = "?pageToken=" + url.QueryEscape(p.NextPageToken)
	}
}

func freshList(ctx context.Context, l *life) finding {
	if _, err := get[named](ctx, l, l.resource); err != nil {
		return couldNot(err)
	}
	listed, err := l.lists(ctx, path.Dir(l.resource))
	if err != nil {
		return couldNot(err)
	}
	if listed {
		return held.because("the first list after the create had it")
	}
	if _, err := get[named](ctx, l, l.resource); err != nil {
		return couldNot(err)
	}
	return broken.because("a list lacked it, between two gets that found it")
}

// resend repeats the SDK's insert, with another request ID if one is given.
func (l *life) resend(ctx context.Context, requestID string) (first, again operation, err error) {
	sent, err := l.wire.insertOf(l.resource)
	if err != nil {
		return first, again, err
	}
	// Only while the name is taken can a repeat make nothing.
	if _, err := get[named](ctx, l, l.resource); err != nil {
		return first, again, err
	}
	query := maps.Clone(sent.query)
	if requestID != "" {
		query.Set("requestId", requestID)
	}
	again, err = call[operation](ctx, l, http.MethodPost, path.Dir(l.resource)+"?"+query.Encode(), sent.body)
	return sent.operation, again, err
}

func repeatedRequestID(ctx context.Context, l *life) finding {
	first, again, err := l.resend(ctx, "")
	switch {
	case httpStatus(err) == http.StatusConflict:
		return broken.because("the repeat got a 409")
	case err != nil:
		return couldNot(err)
	case again.Name != first.Name:
		return broken.because("the repeat got a new operation")
	}
	return held.because("the repeat got the same operation")
}

func takenName(ctx context.Context, l *life) finding {
	_, op, err := l.resend(ctx, uuid.NewString())
	if httpStatus(err) == http.StatusConflict {
		return held.because("a second insert got a 409")
	}
	if err == nil {
		op, err = l.finished(ctx, l.resource, op)
	}
	switch {
	case err != nil:
		return couldNot(err)
	case op.Error == nil:
		return broken.because("a second insert was not refused at all")
	case op.Error.Code == codes.AlreadyExists || strings.Contains(op.Error.Error(), "ALREADY_EXISTS"):
		return broken.because("a second insert was accepted, and its operation failed with %v", op.Error)
	}
	return couldNot(op.Error)
}

// failedCreate can only take its chance: no argument is known to be accepted and then fail.
func failedCreate(ctx context.Context, l *life) finding {
	op, err := l.insertOperation(ctx)
	if err != nil || op.Error == nil {
		return finding{}
	}
	_, err = get[named](ctx, l, l.resource)
	switch {
	case err == nil:
		return broken.because("the request still exists after %v", op.Error)
	case httpStatus(err) == http.StatusNotFound:
		return held.because("there is no request after %v", op.Error)
	}
	return couldNot(err)
}

func fullReply(ctx context.Context, l *life) finding {
	if l.api == tpuAlpha {
		return fullTPUReply(ctx, l)
	}
	return fullQueuedReply(ctx, l)
}
