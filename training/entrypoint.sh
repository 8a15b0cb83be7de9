#!/usr/bin/env bash
# Runs a fitserve command as the owner of the store, so that the files it writes stay theirs.
set -euo pipefail

read -r user group mode < <(stat --format='%u %g %A' /models)

if [[ $mode != *r?[xt] ]]; then
  echo "The servers run as another user, who cannot read the store. Run: chmod -R a+rX models serving" >&2
  exit 1
fi

setpriv --reuid="$user" --regid="$group" --clear-groups fitserve "$@"

# Docker finds that there is no GPU only when it starts TF Serving, and its message names no way out.
if [[ ${1:-} == up && ${FITSERVE_DEVICE:-} == gpu ]]; then
  echo "TF Serving starts next, on an NVIDIA GPU. Without one, run: FITSERVE_DEVICE=cpu docker compose up"
fi
