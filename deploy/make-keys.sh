#!/bin/sh
# Usage: make-keys.sh FOLDER
# Makes the key and certificate that one cluster's scheduler, workers and clients share, good for a
# year. Whoever holds tls.key can run code on that cluster. An existing pair is kept.
set -eu
umask 077
folder=${1:?give the folder for tls.key and tls.crt}
mkdir -p -- "$folder"
cd -- "$folder"
if [ -s tls.key ] && [ -s tls.crt ]; then
    exit 0
fi
openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -days 365 \
    -subj /CN=isn-dask -keyout tls.key -out tls.crt
