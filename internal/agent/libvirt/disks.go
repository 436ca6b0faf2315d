package libvirt

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"github.com/ostler-fleet/ostler/internal/agent/hypervisor"
	"github.com/ostler-fleet/ostler/internal/fleet"
)

// disks is hypervisor.Disks. It always names a file's format: a guest can make a raw disk look like any other.
type disks struct{}

func qemuImg(ctx context.Context, args ...string) ([]byte, error) {
	// It must not go on writing after the agent has died. The signal is sent when its parent thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "qemu-img", args...)
	cmd.Stderr, cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("qemu-img is not installed on this node; install qemu-utils")
	case err != nil && stderr.Len() > 0:
		return nil, errors.New(stderr.String())
	case err != nil:
		return nil, fmt.Errorf("qemu-img %s: %w", args[0], err)
	}
	return out, nil
}

// qemuImgTo makes the file first, since qemu-img would let everyone read it.
func qemuImgTo(ctx context.Context, path string, args ...string) error {
	err := os.WriteFile(path, nil, 0o600)
	if err == nil {
		_, err = qemuImg(ctx, args...)
	}
	return err
}

// sectors rounds a size up to what qcow2 can hold.
func sectors(size fleet.Bytes) string { return strconv.FormatInt(int64(size+511)&^511, 10) }

func (disks) CreateDisk(ctx context.Context, path string, size fleet.Bytes, image *fleet.Image) error {
	if image == nil {
		return qemuImgTo(ctx, path, "create", "-q", "-f", "qcow2", path, sectors(size))
	}
	// It is made as large as its image and then grown, so that it never hides the image's end.
	if err := qemuImgTo(ctx, path, "create", "-q", "-f", "qcow2", "-F", image.Format, "-b", hypervisor.ImageFile(image.Sum), path); err != nil {
		return err
	}
	return disks{}.GrowDisk(ctx, path, size)
}

type diskInfo struct {
	Size          fleet.Bytes `json:"virtual-size"`
	Backing       string      `json:"backing-filename"`
	BackingFormat string      `json:"backing-filename-format"`
}

func readInfo(ctx context.Context, path, format string) (info diskInfo, err error) {
	out, err := qemuImg(ctx, "info", "--output=json", "-f", format, path)
	if err == nil {
		err = json.Unmarshal(out, &info)
	}
	return info, err
}

func (disks) CheckDisk(ctx context.Context, path, format string, image *fleet.Image) error {
	if format == "raw" {
		_, err := os.Stat(path)
		return err
	}
	if err := checkHeader(path); err != nil {
		return err
	}
	info, err := readInfo(ctx, path, format)
	if info.Backing != "" && (image == nil || info.Backing != hypervisor.ImageFile(image.Sum) || info.BackingFormat != image.Format) {
		return fmt.Errorf("it refers to another file, %.200q; flatten it with qemu-img convert", info.Backing)
	}
	return err
}

// checkHeader refuses a qcow2 file that keeps its data elsewhere, before qemu-img can go and open that.
func checkHeader(path string) error {
	const externalData = 1 << 2
	var header struct {
		Magic        [4]byte
		Version      uint32
		_            [64]byte
		Incompatible uint64
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	switch err := binary.Read(f, binary.BigEndian, &header); {
	case err != nil || string(header.Magic[:]) != "QFI\xfb":
		return errors.New("it is not in qcow2 format")
	case header.Version >= 3 && header.Incompatible&externalData != 0:
		return errors.New("it keeps its data in another file; flatten it with qemu-img convert")
	}
	return nil
}

func (disks) GrowDisk(ctx context.Context, path string, size fleet.Bytes) error {
	info, err := readInfo(ctx, path, "qcow2")
	if err == nil && info.Size < size {
		_, err = qemuImg(ctx, "resize", "-q", "-f", "qcow2", path, sectors(size))
	}
	return err
}

func (disks) FlattenDisk(ctx context.Context, from hypervisor.Drive, path string) error {
	if from.Path == "" {
		return fmt.Errorf("the disk %s is not a file on this node, so it can be copied only while the guest runs", from.Target)
	}
	return qemuImgTo(ctx, path, "convert", "-q", "-f", from.Format, "-O", "qcow2", from.Path, path)
}
