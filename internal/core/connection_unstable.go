package core

import "google.golang.org/api/option/internaloption"

// Google may change package internaloption in any release, so capq uses it only
// here, for the two things that have no public form.
var (
	// newAuthLibrary picks the auth library that Google's generated clients pick.
	// The old one, which is the default, goes on waiting for a token after the
	// call's context has ended.
	newAuthLibrary = internaloption.EnableNewAuthLibrary()

	// findCredentials returns the credentials that options stand for. The public
	// transport.Creds would link Google's whole gRPC transport into every program.
	findCredentials = internaloption.AuthCreds
)
