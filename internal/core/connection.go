package core

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/option"
	"google.golang.org/api/option/internaloption"
	htransport "google.golang.org/api/transport/http"

	"github.com/capq-go/capq/internal/names"
)

// Google compresses replies only for user agents that mention gzip.
const userAgent = "capq/" + Version + " (gzip)"

// Google's debug log holds tokens and whole request bodies, startup scripts included.
var noWireLog = option.WithLogger(slog.New(slog.DiscardHandler))

// apiPath is what people add to an endpoint out of habit from Google's clients.
var apiPath = regexp.MustCompile(`(/compute/(v1|beta|alpha)|/v2|/v2alpha1)?/*$`)

// Connection is one authenticated HTTP client, and the roots of the two services.
type Connection struct {
	ComputeRoot, TPURoot string

	http *http.Client
	opts []option.ClientOption
}

// Connect applies the caller's options as Google's clients would.
func Connect(ctx context.Context, opts []option.ClientOption) (Connection, error) {
	agent := userAgent
	for _, opt := range opts {
		// Options are opaque, but this one prints as its text.
		if text := fmt.Sprint(opt); opt == option.WithUserAgent(text) {
			agent = text + " " + userAgent
		}
	}
	opts = slices.Concat(emulatorOptions(), opts, []option.ClientOption{
		option.WithUserAgent(agent),
		noWireLog,
		internaloption.WithDefaultScopes("https://www.googleapis.com/auth/cloud-platform"),
		internaloption.EnableNewAuthLibrary(),
	})
	// Credentials keep this context, to refresh tokens long after the call.
	ctx = context.WithoutCancel(ctx)
	base, computeRoot, err := dial(ctx, "compute", opts...)
	if err != nil {
		return Connection{}, err
	}
	_, tpuRoot, err := dial(ctx, "tpu", append(opts, option.WithHTTPClient(base), internaloption.SkipDialSettingsValidation())...)
	if err != nil {
		return Connection{}, err
	}
	client := *base
	client.Transport = agentTransport{base.Transport, []string{agent}}
	return Connection{computeRoot, tpuRoot, &client, opts}, nil
}

func emulatorOptions() []option.ClientOption {
	host := strings.TrimSpace(os.Getenv("CAPQ_EMULATOR_HOST"))
	if host == "" {
		return nil
	}
	if !strings.Contains(host, "://") {
		host = "http://" + host
	}
	return []option.ClientOption{option.WithEndpoint(host), option.WithoutAuthentication(), internaloption.SkipDialSettingsValidation()}
}

func dial(ctx context.Context, service string, opts ...option.ClientOption) (*http.Client, string, error) {
	client, endpoint, err := htransport.NewClient(ctx, append([]option.ClientOption{
		internaloption.WithDefaultEndpointTemplate("https://" + service + ".UNIVERSE_DOMAIN"),
		internaloption.WithDefaultMTLSEndpoint("https://" + service + ".mtls.googleapis.com"),
	}, opts...)...)
	if err != nil {
		return nil, "", err
	}
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, "", names.Invalid("endpoint", fmt.Sprintf("%q is neither a host nor an HTTP URL", endpoint))
	}
	return client, apiPath.ReplaceAllString(endpoint, ""), nil
}

// Options returns the options for a generated client that is to call endpoint.
func (c *Connection) Options(endpoint string) []option.ClientOption {
	return []option.ClientOption{option.WithHTTPClient(c.http), option.WithEndpoint(endpoint), noWireLog}
}

// CredentialsProject returns the project that the credentials name, if any are in use.
func (c *Connection) CredentialsProject(ctx context.Context) (string, error) {
	r, err := internaloption.NewUnsafeResolver(c.opts...)
	if err != nil || r.ResolvedHTTPClientIsCustom() || r.ResolvedWithoutAuthentication() || r.ResolvedWithAPIKeyIsCustom() {
		return "", err
	}
	creds, err := internaloption.AuthCreds(ctx, c.opts)
	if err != nil {
		return "", err
	}
	return creds.ProjectID(ctx)
}

// agentTransport names capq even on a caller's own HTTP client, where options have no effect.
type agentTransport struct {
	base  http.RoundTripper
	agent []string
}

func (t agentTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	// Every request here was built by a generated client for this one attempt.
	req.Header["User-Agent"] = t.agent
	if t.base == nil {
		return http.DefaultTransport.RoundTrip(req)
	}
	return t.base.RoundTrip(req)
}

// CloseIdle closes the connections that the client opened and is not using.
func (c *Connection) CloseIdle() { c.http.CloseIdleConnections() }
