#!/bin/bash
# The documented install, on a fresh Debian with real systemd as pid 1. It needs root, and changes nothing outside
# build/checks: the system boots in namespaces of its own, with no network. SUITE=trixie picks another release.
source "$(dirname "$0")/common.sh"
[ "$(id -u)" = 0 ] || fail "this needs root"
need debootstrap debootstrap

fresh=$cache/debian-$suite
if [ ! -e "$fresh/.ready" ]; then
    rm -rf --one-file-system "$fresh"
    debootstrap --variant=minbase --include=systemd,dbus,python3,procps "$suite" "$fresh" >/dev/null
    # What the installer will ask apt for is fetched now, and left for it to install.
    cp /etc/hosts "$fresh/etc/hosts"
    chroot "$fresh" sh -c 'apt-get update -qq && apt-get install -y -qq -d python3-venv mosquitto mosquitto-clients'
    echo "127.0.0.1 localhost barn" >"$fresh/etc/hosts"
    echo barn >"$fresh/etc/hostname"
    touch "$fresh/.ready"
fi
root=$scratch/root
cp -a "$fresh" "$root"
pip download --quiet --dest "$root/wheels" --only-binary :all: --python-version "$(python_in "$root")" "$(wheel)" hatchling
printf '[global]\nno-index = true\nfind-links = /wheels\n' >"$root/etc/pip.conf"
echo 'Acquire::Retries "0";' >"$root/etc/apt/apt.conf.d/offline"
mkdir "$root/root/herdgate"
git -C "$repo" ls-files -z --cached --others --exclude-standard |
    tar -C "$repo" --null --ignore-failed-read -T - -c | tar -C "$root/root/herdgate" -x

boot() {
    mount --rbind "$root" "$root"
    cd "$root"
    mount -t proc proc proc
    mount --bind -o ro proc/sys proc/sys
    mount -t sysfs -o ro sysfs sys
    mount -t cgroup2 cgroup2 sys/fs/cgroup
    mount -t tmpfs -o mode=755 tmpfs dev
    for node in null zero full random urandom tty; do cp -a "/dev/$node" dev/; done
    mkdir dev/pts dev/shm
    mount -t devpts -o newinstance,ptmxmode=666,gid=5 devpts dev/pts
    ln -s pts/ptmx dev/ptmx
    pivot_root . mnt
    hash -r
    umount --lazy /mnt
    mount --make-rshared /  # or a service would not see its credentials
    exec env -i container=other setpriv --bounding-set -sys_module,-sys_time /lib/systemd/systemd
}
group=$(findmnt --types cgroup2 --noheadings --output TARGET | head -1)/herdgate-check-$$
mkdir "$group"
(
    echo $BASHPID >"$group/cgroup.procs"
    export root && export -f boot
    exec unshare --pid --fork --mount --net --uts --ipc --cgroup --kill-child bash -euc boot
) &
system=$!
clean_up() {
    kill -KILL $system
    while grep -q "populated 1" "$group/cgroup.events"; do sleep 0.2; done
    find "$group" -depth -type d -delete
    rm -rf --one-file-system "$scratch"
}
trap clean_up EXIT
disown

# Nothing may be run in the namespaces before their root has changed, or it would run on this machine's files.
until init=$(pgrep --parent $system --exact systemd); do
    kill -0 $system || fail "systemd did not boot"
    sleep 0.2
done
nsenter --target "$init" --all env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 \
    bash /root/herdgate/tests/checks/systemd-inside.sh
