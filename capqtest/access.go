package capqtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// DisableAPI makes an API refuse every call with a 403. The name is "tpu" or "compute", for
// a project that has not enabled that API, or "compute/alpha", for one with no alpha access.
// It panics on any other name, as that is a mistake in the test.
func (e *Emulator) DisableAPI(name string) {
	err := e.disableAPI(name)
	if err != nil {
		panic("capqtest: " + err.Error())
	}
}

func (e *Emulator) disableAPI(name string) error {
	known := []string{"tpu", "compute", "compute/alpha"}
	name = strings.ToLower(strings.TrimSpace(name))
	if !slices.Contains(known, name) {
		return fmt.Errorf("no API is named %q; give one of %v", name, known)
	}
	defer e.lock()()
	e.disabled[name] = true
	return nil
}

// checkAccess refuses a call to an API, or a location, that is not open to the caller.
func (x *exchange) checkAccess() *problem {
	api, title := "compute", "Compute Engine API"
	if x.isTPU() {
		api, title = "tpu", "Cloud TPU API"
	}
	switch {
	case x.disabled[api]:
		number := projectNumber(x.project)
		return &problem{status: http.StatusForbidden, reason: "accessNotConfigured", rpc: "PERMISSION_DENIED",
			message: fmt.Sprintf("%s has not been used in project %s before or it is disabled.", title, number),
			detail: &errorDetail{ErrorInfo: &errorInfo{"SERVICE_DISABLED", "googleapis.com",
				map[string]string{"service": api + ".googleapis.com", "consumer": "projects/" + number}}}}
	case x.disabled[x.version]:
		return withStatus(http.StatusForbidden, "Required 'Alpha Access' permission for 'Compute API'")
	case x.location == "-" && (x.assumptions.NoLocationWildcard || !x.isTPU() || x.method != http.MethodGet):
		return invalidField("location", `"-" is not a location`)
	default:
		return nil
	}
}
