#!/usr/bin/env bash
# Runs TF Serving on the store at /models, for Compose and Kubernetes. docs/deployment.md gives each setting's reason.
# Arguments are further flags. These variables are optional:
#   GRPC_SOCKET        a Unix socket to listen on
#   GRPC_PORT          8500 by default, and 0 for the socket alone
#   CHANNEL_ARGUMENTS  further arguments for gRPC
#   FITSERVE_DEVICE    with `gpu`, it does not start without one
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
# So the first config has none of the store's, which come once the server listens.
config=/tmp/models.config
port=${GRPC_PORT:-8500} socket=${GRPC_SOCKET:-}
rm -f "$config" "$socket"
if [[ ${FITSERVE_DEVICE:-cpu} == gpu ]]; then
  # TensorFlow takes the CPU unseen when it finds no GPU. This model cannot, so TF Serving ends.
  mkdir -p /tmp/gpu-check/1
  cat "$(dirname "$0")/gpu-check.pbtxt" >/tmp/gpu-check/1/saved_model.pbtxt
  echo 'model_config_list { config { name: "gpu.check" base_path: "/tmp/gpu-check" model_platform: "tensorflow" } }' >"$config"
  device="the GPU ($(nvidia-smi --query-gpu=name --format=csv,noheader 2>/dev/null || echo 'of unknown make'))"
  failure="TF Serving did not start on a GPU. See docs/gpu.md, or use FITSERVE_DEVICE=cpu."
else
  export CUDA_VISIBLE_DEVICES=-1
  echo 'model_config_list {}' >"$config"
  device="the CPU" failure="TF Serving did not start."
fi

tensorflow_model_server \
  --port="$port" \
  --grpc_socket_path="$socket" \
  --model_config_file="$config" \
  --model_config_file_poll_wait_seconds=1 \
  --num_load_threads=4 \
  --max_num_load_retries=2 \
  --load_retry_interval_micros=1000000 \
  --grpc_max_threads=256 \
  --tensorflow_inter_op_parallelism=64 \
  --grpc_channel_arguments="grpc.http2.max_ping_strikes=0${CHANNEL_ARGUMENTS:+,$CHANNEL_ARGUMENTS}" \
  --enable_profiler=false \
  "$@" &
server=$!

# As a container's first process, TF Serving would ignore these signals.
trap 'kill "$server"; exit 0' TERM INT

listens() {
  if [[ $socket ]]; then [[ -S $socket ]]; else (: </dev/tcp/127.0.0.1/"$port") 2>/dev/null; fi
}
until listens; do
  kill -0 "$server" 2>/dev/null || { echo "$failure"; wait "$server"; exit; }
  sleep 0.1
done
ln -sf /models/models.config "$config"
echo "TF Serving runs on $device, listens on ${socket:-port $port}, and follows /models/models.config"

wait "$server"
