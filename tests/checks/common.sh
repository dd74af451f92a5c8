# What the checks share. Their downloads are kept in build/checks, so only the first run is slow.
set -euo pipefail
repo=$(cd "$(dirname "$0")/../.." && pwd)
cache=$repo/build/checks
suite=${SUITE:-bookworm}
mkdir -p "$cache"
scratch=$(mktemp -d "$cache/scratch.XXXX")
trap 'rm -rf --one-file-system "$scratch"' EXIT
export PATH=$repo/.venv/bin:$PATH:/usr/sbin

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# need PROGRAM DEBIAN-PACKAGE
need() {
    command -v "$1" >/dev/null || { apt-get update -qq && apt-get install -y -qq "$2"; } || fail "please install $2"
}

# Prints the path of a freshly built wheel.
wheel() {
    pip wheel --quiet --no-deps --wheel-dir "$scratch/wheel" "$repo" >&2
    echo "$scratch"/wheel/*.whl
}

# The minor version of Python in a root, such as 3.11.
python_in() {
    readlink "$1/usr/bin/python3" | tr -d a-z
}
