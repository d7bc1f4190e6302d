package names

import (
	"strings"
	"testing"
)

var imageForms = map[string]string{
	"debian-12":                    "projects/debian-cloud/global/images/family/debian-12",
	" Debian-12\n":                 "projects/debian-cloud/global/images/family/debian-12",
	"family/debian-12":             "projects/debian-cloud/global/images/family/debian-12",
	"debian-cloud/debian-12":       "projects/debian-cloud/global/images/family/debian-12",
	"debian-12-bookworm-v20250910": "projects/debian-cloud/global/images/debian-12-bookworm-v20250910",
	"ubuntu-2404-lts-amd64":        "projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64",
	"ubuntu-2204-jammy-v20250826":  "projects/ubuntu-os-cloud/global/images/ubuntu-2204-jammy-v20250826",
	"cos-121-lts":                  "projects/cos-cloud/global/images/family/cos-121-lts",
	"cos-121-18867-90-97":          "projects/cos-cloud/global/images/cos-121-18867-90-97",

	"ubuntu-accel-2404-amd64-tpu-tpu7x": "projects/ubuntu-os-accelerator-images/global/images/family/ubuntu-accel-2404-amd64-tpu-tpu7x",

	"trainer":                      "global/images/trainer",
	"family/trainer":               "global/images/family/trainer",
	"images/family/trainer":        "global/images/family/trainer",
	"global/images/debian-12":      "global/images/debian-12",
	"team/family/trainer":          "projects/team/global/images/family/trainer",
	"v2-team/family/trainer":       "projects/v2-team/global/images/family/trainer",
	"example.com:p/family/trainer": "projects/example.com:p/global/images/family/trainer",
	"team/trainer-v20260101":       "projects/team/global/images/trainer-v20260101",
	"/projects/a/global/images/b":  "projects/a/global/images/b",

	"projects/a/zones/-/imageFamilyViews/b":                                       "projects/a/global/images/family/b",
	"https://www.googleapis.com/compute/v1/projects/a/global/images/family/b?x=y": "projects/a/global/images/family/b",
}

func TestImageForms(t *testing.T) {
	for text, want := range imageForms {
		got, err := Image("Image", text)
		if got != want || err != nil {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestBadImages(t *testing.T) {
	for text, want := range map[string]string{
		"ubuntu":                        "public image or your own",
		"pytorch-latest-gpu":            "public image or your own",
		"debian-12-mine":                "global/images/debian-12-mine",
		"team/trainer":                  "an image or a family",
		"my image":                      "lower-case letters",
		"projects/a b/global/images/c":  "not a project",
		"projects/a/global/snapshots/c": "neither a name nor a link",
		"global/images/../c":            "neither a name nor a link",
		strings.Repeat("a", 1<<20):      "longer than",
	} {
		_, err := Image("Image", text)
		if FieldOf(err) != "Image" || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v; want %q", text, err, want)
		}
	}
}

// What Image returns is clean: reading it again changes nothing.
func FuzzImage(f *testing.F) {
	for text := range imageForms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		clean, err := Image("Image", text)
		if err != nil {
			return
		}
		again, err := Image("Image", clean)
		if again != clean || err != nil {
			t.Fatalf("%q gave %q, which gives %q, %v", text, clean, again, err)
		}
	})
}
