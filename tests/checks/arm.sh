#!/bin/bash
# The installed wheel must give the same states on aarch64, under qemu as a Pi 4's processor, as it does here.
source "$(dirname "$0")/common.sh"
need debootstrap debootstrap
need qemu-aarch64-static qemu-user-static

root=$cache/arm-$suite
if [ ! -e "$root/proc/cpuinfo" ]; then
    debootstrap --download-only --arch=arm64 --variant=minbase --include=python3,libstdc++6 "$suite" "$scratch/debs" >/dev/null
    for deb in "$scratch"/debs/var/cache/apt/archives/*.deb; do dpkg-deb --extract "$deb" "$root"; done
    # qemu looks here first, and onnxruntime crashes on the text of another processor.
    mkdir -p "$root/proc"
    for core in $(seq 0 $(($(nproc --all) - 1))); do
        printf 'processor\t: %s\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n' "$core"
        printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
    done >"$root/proc/cpuinfo"
fi

platforms=$(printf -- '--platform manylinux_2_%s_aarch64 ' $(seq 17 36))
pip install --quiet --no-compile --target "$scratch/site" --only-binary :all: --python-version "$(python_in "$root")" \
    $platforms --platform manylinux2014_aarch64 "$(wheel)"
arm() {
    env -u OPENBLAS_CORETYPE PYTHONPATH="$scratch/site" qemu-aarch64-static -cpu cortex-a72 -L "$root" "$root/usr/bin/python3" "$@"
}
[ "$(arm -c 'import platform; print(platform.machine())')" = aarch64 ] || fail "qemu does not run an Arm Python"

cd "$scratch"
herdgate simulate --cows 6 --hours 1 --out imu.frames
herdgate simulate --cows 6 --hours 3 --rate 0 --out gnss.frames
for recording in imu.frames gnss.frames "$@"; do
    herdgate replay --all "$recording" >here.jsonl
    arm -m herdgate replay --all "$recording" >arm.jsonl
    python - "$recording" <<'END'
import json, sys

here, arm = ([json.loads(line) for line in open(name)] for name in ("here.jsonl", "arm.jsonl"))
here, arm = (
    [each["payload"] for each in lines if each["topic"].endswith("/state")] for lines in (here, arm)
)
assert any(state["behavior"] for state in here), "the recording gives no behavior"
worst = 0
for ours, theirs in zip(here, arm, strict=True):
    worst = max(worst, abs((ours.pop("confidence") or 0) - (theirs.pop("confidence") or 0)))
    assert ours == theirs, (ours, theirs)
assert worst <= 0.02, worst
print(f"{sys.argv[1]}: the same {len(here)} states on aarch64; confidence differs by at most {worst:.3f}")
END
done
