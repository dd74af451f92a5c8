#!/bin/sh
# Make a farm's own certificate authority, if the current folder has none, and a certificate signed by it.
#
#     certificates.sh broker barn.local 192.0.2.7     writes broker.crt and broker.key, for these addresses
#     certificates.sh barn                            writes barn.crt and barn.key, for a client
set -eu
[ $# -gt 0 ] || { echo "Usage: $0 NAME [HOST-OR-IP...]" >&2; exit 2; }
name=$1
shift
[ ! -e "$name.key" ] || { echo "Error: $name.key exists; choose another name" >&2; exit 2; }

addresses=DNS:$name
for address; do
    case $address in
    *:*) addresses=$addresses,IP:$address ;;
    *[!0-9.]*) addresses=$addresses,DNS:$address ;;
    *) addresses=$addresses,IP:$address ;;
    esac
done

new() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 3650 "$@"
}
# Python 3.13 refuses an authority without keyUsage.
[ -e ca.key ] || new -subj "/CN=herdgate farm authority" -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.crt
new -CA ca.crt -CAkey ca.key -subj "/CN=$name" -addext basicConstraints=CA:FALSE \
    -addext "subjectAltName=$addresses" -keyout "$name.key" -out "$name.crt"
