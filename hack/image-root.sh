#!/usr/bin/env bash
# Makes the whole file system of the image: the binary, the libraries that it links, and the public root certificates.
#
#   hack/image-root.sh BINARY FOLDER
set -euo pipefail

install -D -m 755 "$1" "$2/usr/local/bin/joiner"
ldd "$1" | grep -o '/[^ ]*' | while read -r library; do
  install -D -m 755 "$library" "$2$library"
done
install -D -m 644 {,"$2"}/etc/ssl/certs/ca-certificates.crt
