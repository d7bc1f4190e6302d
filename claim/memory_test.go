package claim_test

import (
	"testing"

	"github.com/capq-go/capq/claim"
	"github.com/capq-go/capq/claim/storetest"
)

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) claim.Store { return claim.Memory() })
}
