#!/usr/bin/env bash
# Runs TF Serving on the store at /models, for Compose and Kubernetes. Arguments are further flags.
# docs/deployment.md gives the reason for each setting.
set -euo pipefail

export TF_ENABLE_ONEDNN_OPTS=0
export TF_FORCE_GPU_ALLOW_GROWTH=true
export NVIDIA_TF32_OVERRIDE=0

# Only errors are logged. Some lines, among them several for each poll of the config, ignore the level.
export TF_CPP_MIN_LOG_LEVEL=${TF_CPP_MIN_LOG_LEVEL:-2}
if [[ $TF_CPP_MIN_LOG_LEVEL != 0 ]]; then
  exec 2> >(grep --line-buffered --text -vE '^([IW][0-9]{4} |WARNING: All log messages|$)' >&2)
  filter=$!
  trap 'exec 2>&-; wait "$filter" || true' EXIT # or the container could end before the last error is out
fi

# A model that cannot load is fatal in TF Serving's first config, but only logged in a later one.
# So the first config is empty, and the store's takes its place once the server listens.
config=/tmp/models.config
rm -f "$config"
echo 'model_config_list {}' >"$config"

tensorflow_model_server \
  --port=8500 \
  --model_config_file="$config" \
  --model_config_file_poll_wait_seconds=1 \
  --num_load_threads=4 \
  --max_num_load_retries=2 \
  --load_retry_interval_micros=1000000 \
  --grpc_max_threads=256 \
  --enable_profiler=false \
  "$@" &
server=$!

# As a container's first process, TF Serving would ignore these signals.
trap 'kill "$server"; exit 0' TERM INT

until (: </dev/tcp/127.0.0.1/8500) 2>/dev/null; do
  kill -0 "$server" 2>/dev/null || { wait "$server"; exit; }
  sleep 0.1
done
ln -sf /models/models.config "$config"
echo "TF Serving listens on port 8500, and follows /models/models.config"

wait "$server"
