#!/usr/bin/env bash
# Succeeds once TF Serving has loaded, or given up on, every model in the store's config. It needs REST on port 8501.
# Its ports open before that, and a replica that took calls so early would answer "not found".
set -euo pipefail

# The CPU image has neither curl nor wget.
status_of() {
  exec 3<>/dev/tcp/127.0.0.1/8501 || return
  printf 'GET /v1/models/%s HTTP/1.0\r\n\r\n' "$1" >&3
  cat <&3
}

names=$(sed -n 's/^ *name: "\(.*\)"$/\1/p' /models/models.config)
for name in $names; do
  [[ $(status_of "$name") =~ \"(AVAILABLE|END)\" ]] || { echo "$name is not loaded yet"; exit 1; }
done
