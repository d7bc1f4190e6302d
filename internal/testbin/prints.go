package testbin

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// Prints runs a program in this process, in virtual time, and requires it to print each text.
func Prints(t *testing.T, run func(context.Context) error, texts ...string) {
	out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	stdout := os.Stdout
	os.Stdout = out
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		err = run(ctx)
	})
	os.Stdout = stdout
	printed, _ := os.ReadFile(out.Name()) // if this fails, the texts are missing
	if err != nil || out.Close() != nil {
		t.Fatalf("%v after:\n%s", err, printed)
	}
	for _, text := range texts {
		if !strings.Contains(string(printed), text) {
			t.Errorf("%q is not in:\n%s", text, printed)
		}
	}
}
