#!/bin/sh
# From a fresh 64-bit Raspberry Pi OS, or Debian, to a running service. Run it again to upgrade.
#
#     sudo deploy/install.sh [--farm NAME] [--port DEVICE] [--broker URL] ...
#
# It builds a release in a folder of its own, so the running one is not touched, and then lets that release's
# `herdgate install` do the rest.
set -eu
umask 022

fail() {
    echo "Error: $1" >&2
    exit "${2:-1}"
}

case " $* " in *" -h "* | *" --help "*)
    echo "Usage: sudo $0 [OPTIONS]. docs/first-day.md tells the options."
    exit
    ;;
esac
source=${HERDGATE_SOURCE:-$(dirname "$(dirname "$(readlink -f "$0")")")}
[ "$(id -u)" = 0 ] || fail "this needs root; run: sudo $0" 2
[ -d /run/systemd/system ] || fail "systemd is not running here; use \`herdgate run\` instead"
[ "$(getconf LONG_BIT)" = 64 ] || fail "onnxruntime needs a 64-bit system; install the 64-bit Raspberry Pi OS"

if ! /usr/bin/python3 -c "import ensurepip" 2>/dev/null; then
    echo "Installing python3-venv"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq python3-venv >/dev/null
fi

mkdir -p /opt/herdgate/releases
release=$(mktemp -d "/opt/herdgate/releases/$(date -u +%Y%m%d)-XXXX")
trap '[ "$(readlink /opt/herdgate/current)" = "$release" ] || rm -rf "$release"' EXIT
trap 'exit 1' HUP INT TERM
chmod 755 "$release"
echo "Building $release from $source"
/usr/bin/python3 -m venv "$release"
"$release/bin/pip" install --quiet --prefer-binary "$source"
# A power cut must not leave the service pointing at files that never reached the card.
sync -f "$release"
"$release/bin/herdgate" install "$@"
