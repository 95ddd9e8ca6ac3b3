//go:build hosts

package testhost

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// cacheDir holds the images, and the hosts while they run.
func cacheDir() string { return cmp.Or(os.Getenv("KRIKRI_TEST_HOSTS"), "/var/tmp/krikri-test-hosts") }

func run(argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot run %q: %w\n%s", strings.Join(argv, " "), err, out[max(0, len(out)-2000):])
	}
	return nil
}

// prepare returns the read-only layers of a host, the uppermost first. The
// first caller on a machine installs the tools and builds them; others wait.
func prepare(options Options) (layers string, err error) {
	if err := os.MkdirAll(cacheDir(), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(filepath.Join(cacheDir(), "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	if err := installTools(); err != nil {
		return "", err
	}
	layers, err = layer("debian-12", buildBase)
	add := func(name string, packages ...string) {
		if below := layers; err == nil {
			layers, err = layer(name, func(dir string) error { return install(below, dir, packages) })
			layers += ":" + below
		}
	}
	if !options.Bare {
		add("debian-12-python", "python3", "python3-apt")
	}
	if len(options.Packages) > 0 {
		add(fmt.Sprintf("debian-12-%.6x", sha256.Sum256(fmt.Append(nil, options.Bare, options.Packages))), options.Packages...)
	}
	return layers, err
}

// claimFolder makes a host's folder, which stays locked for as long as the test
// runs. It first removes those that a killed test left behind.
func claimFolder(t testing.TB) (string, error) {
	lock := func(dir string) (*os.File, error) {
		file, err := os.Open(dir)
		if err == nil {
			if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
				file.Close()
			}
		}
		return file, err
	}
	earlier, _ := filepath.Glob(filepath.Join(cacheDir(), "guest-*"))
	for _, dir := range earlier {
		if info, err := os.Stat(dir); err != nil || time.Since(info.ModTime()) < time.Minute { // a new one may not be locked yet
			continue
		}
		if file, err := lock(dir); err == nil {
			_ = discard(dir) // the next test tries again
			file.Close()
		}
	}
	dir, err := os.MkdirTemp(cacheDir(), "guest-")
	if err != nil {
		return "", err
	}
	file, err := lock(dir)
	if err == nil {
		t.Cleanup(func() { file.Close() })
	}
	return dir, err
}

func installTools() error {
	for _, tool := range []string{"systemd-nspawn", "debootstrap", "nsenter"} {
		if _, err := exec.LookPath(tool); err != nil {
			return run("sh", "-ec", "apt-get update -qq; apt-get install -y -qq --no-install-recommends systemd-container debootstrap util-linux")
		}
	}
	return nil
}

// layer returns a cached folder. It gets its name only once it is complete.
func layer(name string, build func(dir string) error) (string, error) {
	path := filepath.Join(cacheDir(), name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	draft := path + ".draft"
	if err := run("rm", "-rf", "--one-file-system", draft); err != nil {
		return "", err
	}
	if err := os.Mkdir(draft, 0o755); err != nil {
		return "", err
	}
	if err := build(draft); err != nil {
		return "", err
	}
	return path, os.Rename(draft, path)
}

func buildBase(dir string) error {
	const packages = "--include=systemd,systemd-sysv,dbus,ca-certificates,procps,iproute2,sudo"
	if err := run("debootstrap", "--variant=minbase", packages, "bookworm", dir); err != nil {
		return err
	}
	return run("chroot", dir, "sh", "-ec", "apt-get update -qq; apt-get clean")
}

// install makes dir the layer that adds packages to others. It starts none of their services.
func install(below, dir string, packages []string) error {
	scratch, err := os.MkdirTemp(cacheDir(), "build-")
	if err != nil {
		return err
	}
	root, err := overlay(below, dir, scratch, "")
	if err != nil {
		return err
	}
	const script = `mount -t proc proc /proc; printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
apt-get update -qq; apt-get install -y -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "$@"; apt-get clean; rm /usr/sbin/policy-rc.d`
	failed := run(append([]string{"unshare", "--mount", "--pid", "--fork", "--root", root, "sh", "-ec", script, "sh"}, packages...)...)
	return cmp.Or(failed, discard(scratch))
}

// overlay mounts upper over layers at a new folder in scratch.
func overlay(layers, upper, scratch, options string) (root string, err error) {
	root, work := filepath.Join(scratch, "root"), filepath.Join(scratch, "work")
	for _, dir := range []string{root, work, upper} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return "", err
		}
	}
	if err := unix.Mount("overlay", root, "overlay", 0, "lowerdir="+layers+",upperdir="+upper+",workdir="+work+options); err != nil {
		return "", fmt.Errorf("cannot mount an overlay in %q; set KRIKRI_TEST_HOSTS to a folder on a disk: %w", scratch, err)
	}
	return root, nil
}

// discard unmounts and removes what overlay made. It never crosses into another mount.
func discard(scratch string) error {
	_ = unix.Unmount(filepath.Join(scratch, "root"), unix.MNT_DETACH) // if it stays mounted, rm says so
	return run("rm", "-rf", "--one-file-system", scratch)
}
