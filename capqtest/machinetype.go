package capqtest

// A machineType is a row of the table of the types that have accelerators.
type machineType struct {
	accelerator string
	count       int
}

var machineTypes = map[string]machineType{
	"a3-highgpu-8g": {"nvidia-h100-80gb", 8},
}

func builtInAccelerators(name string) []object {
	t := machineTypes[name]
	if t.count == 0 {
		return nil
	}
	return []object{{"acceleratorType": encode(t.accelerator), "acceleratorCount": encode(t.count)}}
}
