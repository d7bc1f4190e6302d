package vmspec

import (
	"cmp"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/capq-go/capq/internal/gce"
	"github.com/capq-go/capq/internal/names"
)

const (
	largestDiskGB = 64 << 10
	tpuFamilies   = "projects/ubuntu-os-accelerator-images/global/images/family/"
)

// tpuImages are Google's images for each series of TPU.
var tpuImages = map[string]string{
	"ct5p":  tpuFamilies + "ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e",
	"ct6e":  tpuFamilies + "ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e",
	"tpu7x": tpuFamilies + "ubuntu-accel-2404-amd64-tpu-tpu7x",
}

func (s Spec) setDisks(p *computepb.InstanceProperties) error {
	if !slices.ContainsFunc(p.Disks, (*computepb.AttachedDisk).GetBoot) {
		p.Disks = slices.Insert(p.Disks, 0, &computepb.AttachedDisk{Boot: new(true)})
	}
	err := s.setBootDisk(p.Disks[slices.IndexFunc(p.Disks, (*computepb.AttachedDisk).GetBoot)])
	for _, disk := range p.Disks {
		// By default Google keeps a disk, and bills for it. One that existed before the VM is not ours to delete.
		if disk.GetSource() == "" {
			disk.AutoDelete = cmp.Or(disk.AutoDelete, new(true))
		}
	}
	return err
}

func (s Spec) setBootDisk(disk *computepb.AttachedDisk) error {
	params := cmp.Or(disk.InitializeParams, &computepb.AttachedDiskInitializeParams{})
	hasSource := disk.GetSource() != "" || params.GetSourceImage() != "" || params.GetSourceSnapshot() != ""
	image := cmp.Or(s.Image, tpuImages[gce.Series(s.MachineType)])
	switch {
	case s.Image != "" && hasSource:
		return invalid("Image", "the boot disk in Properties has a source too")
	case image == "" && !hasSource:
		return invalid("Image", "missing; give one such as debian-12 or projects/PROJECT/global/images/family/FAMILY")
	case s.DiskSizeGB < 0 || s.DiskSizeGB > largestDiskGB:
		return invalid("DiskSizeGB", fmt.Sprintf("%d is outside the range of 1 to %d", s.DiskSizeGB, largestDiskGB))
	case s.DiskSizeGB != 0 && (disk.GetSource() != "" || params.DiskSizeGb != nil):
		return invalid("DiskSizeGB", "the boot disk in Properties has a size already")
	case disk.GetSource() != "":
		return nil
	}
	if !hasSource {
		params.SourceImage = &image
	}
	if s.DiskSizeGB != 0 {
		params.DiskSizeGb = new(int64(s.DiskSizeGB))
	}
	disk.InitializeParams = params
	return nil
}

func subnetwork(text string, r names.Ref) (string, error) {
	found, err := names.Regional("Spec.Subnetwork", text, "subnetworks", r)
	path := "regions/" + names.RegionOf(r.Zone) + "/subnetworks/" + found.Name
	switch {
	case found.Name == "":
		return "", err
	case found.Project == "" || found.Project == r.Project:
		return path, nil
	}
	return "projects/" + found.Project + "/" + path, nil
}

func (s Spec) setNetwork(p *computepb.InstanceProperties) error {
	if len(p.NetworkInterfaces) == 0 {
		p.NetworkInterfaces = []*computepb.NetworkInterface{{}}
	}
	first := p.NetworkInterfaces[0]
	switch {
	case s.Subnetwork != "" && first.Subnetwork != nil:
		return invalid("Subnetwork", "the first network interface in Properties has one too")
	case s.Subnetwork != "":
		first.Subnetwork = &s.Subnetwork
	case first.Network == nil && first.Subnetwork == nil && first.NetworkAttachment == nil:
		first.Network = new("global/networks/default")
	}
	if s.ExternalIP && len(first.AccessConfigs) == 0 {
		first.AccessConfigs = []*computepb.AccessConfig{{Name: new("External NAT"), Type: new("ONE_TO_ONE_NAT")}}
	}
	return nil
}
