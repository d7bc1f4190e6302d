package engine

import "slices"

// Equal reports whether two records, either of which may be nil, need no write to get from one to the other.
func (r *Record) Equal(other *Record) bool {
	if r == nil || other == nil {
		return r == other
	}
	return r.ID == other.ID && r.Intent == other.Intent && r.Count == other.Count && r.Renew == other.Renew && r.Revision == other.Revision &&
		slices.EqualFunc(r.Options, other.Options, Option.equal) && slices.EqualFunc(r.Entries, other.Entries, Entry.equal)
}

func (o Option) equal(other Option) bool {
	return o.Fingerprint == other.Fingerprint && o.Failures == other.Failures && o.Barred == other.Barred && o.Unchecked == other.Unchecked &&
		o.FailedAt.Equal(other.FailedAt) && o.RetryAt.Equal(other.RetryAt) && o.Problem.Text == other.Problem.Text
}

// equal leaves out what is set once, or only together with the stage.
func (e Entry) equal(other Entry) bool {
	return e.Resource == other.Resource && e.RequestID == other.RequestID && e.Stage == other.Stage && e.Since.Equal(other.Since) &&
		e.ID == other.ID && e.State == other.State && e.Problem.Text == other.Problem.Text && e.Tries == other.Tries &&
		slices.Equal(e.Unanswered, other.Unanswered) && slices.Equal(e.Machines, other.Machines)
}
