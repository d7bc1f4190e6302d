package core

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/api/option"
	htransport "google.golang.org/api/transport/http"
)

const (
	// Google compresses replies only for user agents that mention gzip.
	userAgent     = "capq/" + Version + " (gzip)"
	platformScope = "https://www.googleapis.com/auth/cloud-platform"
)

// Google's debug log holds tokens and whole request bodies, startup scripts included.
var noWireLog = option.WithLogger(slog.New(slog.DiscardHandler))

// Connection is one authenticated HTTP client, and the roots of the two services.
type Connection struct {
	ComputeRoot, TPURoot string

	http *http.Client
	pool *pool // nil if the connections are not capq's own
	opts options
}

// Connect applies the caller's options as Google's clients would.
func Connect(ctx context.Context, given []option.ClientOption) (Connection, error) {
	opts := options(given).forEmulator()
	agent := strings.TrimSpace(opts.text(option.WithUserAgent) + " " + userAgent)
	// A caller's own scopes come later, and so replace these. An audience rules scopes out.
	if !opts.has(option.WithAudiences()) {
		opts = slices.Concat(options{option.WithScopes(platformScope)}, opts)
	}
	c := Connection{opts: slices.Concat(opts, options{option.WithUserAgent(agent), noWireLog, newAuthLibrary})}

	var err error
	c.ComputeRoot, c.TPURoot, err = c.opts.roots(ctx)
	if err != nil {
		return Connection{}, err
	}
	// Credentials keep this context, to refresh tokens long after the call.
	c.http, err = c.dial(context.WithoutCancel(ctx))
	if err != nil {
		return Connection{}, err
	}
	c.http.Transport = outerTransport{c.http.Transport, []string{agent}}
	return c, nil
}

// dial returns an HTTP client that adds the credentials, and that nobody else holds.
func (c *Connection) dial(ctx context.Context) (*http.Client, error) {
	// Only Google's own transport can reach a client certificate.
	if c.opts.hasHTTPClient() || c.opts.mutualTLS(c.ComputeRoot) {
		theirs, _, err := htransport.NewClient(ctx, c.opts...)
		if err != nil {
			return nil, err
		}
		client := *theirs
		client.Transport = markTokenSource(theirs.Transport)
		return &client, nil
	}
	c.pool = newPool()
	authorized, err := htransport.NewTransport(ctx, innerTransport{c.pool}, c.opts...)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Transport: tokenTransport{authorized},
		// A redirect would take the token to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// Options returns the options for a generated client that is to call endpoint.
func (c *Connection) Options(endpoint string) []option.ClientOption {
	return []option.ClientOption{option.WithHTTPClient(c.http), option.WithEndpoint(endpoint), noWireLog}
}

// CredentialsProject returns the project that the credentials name, if any are in use.
func (c *Connection) CredentialsProject(ctx context.Context) (string, error) {
	if c.opts.hasHTTPClient() || c.opts.has(option.WithoutAuthentication()) || c.opts.text(option.WithAPIKey) != "" {
		return "", nil
	}
	creds, err := findCredentials(ctx, c.opts)
	if err != nil {
		return "", err
	}
	return creds.ProjectID(ctx)
}

// CloseIdle closes the connections that capq opened. It is for a client whose
// calls have all ended or been cancelled. A caller's own HTTP client is left alone.
func (c *Connection) CloseIdle() {
	if c.pool != nil {
		c.pool.close()
	}
}
