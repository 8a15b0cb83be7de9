#!/usr/bin/env bash
# Runs TF Serving on the store at /models, for Compose and Kubernetes.
# Arguments are further flags. These variables are optional:
#   GRPC_SOCKET        a Unix socket to listen on
#   GRPC_PORT          8500 by default, and 0 for the socket alone
#   CHANNEL_ARGUMENTS  further arguments for gRPC
#   FITSERVE_DEVICE    with `gpu`, it does not start without one
#   CHECK_ONLY         if it is set, the script ends as soon as TF Serving has shown that it runs on this machine
set -euo pipefail

export TF_ENABLE_ONEDNN_OPTS=0        # oneDNN slows small calls.
export TF_FORCE_GPU_ALLOW_GROWTH=true # By default, TensorFlow claims nearly all of the GPU's memory.
export NVIDIA_TF32_OVERRIDE=0         # TF32 keeps about three digits, too few to match a card's checked examples.

# Only errors are logged, since a kernel's warning can quote a request's value. Some lines, among them several for
# each poll of the config, ignore the level.
export TF_CPP_MIN_LOG_LEVEL=${TF_CPP_MIN_LOG_LEVEL:-2}
if [[ $TF_CPP_MIN_LOG_LEVEL != 0 ]]; then
  exec 2> >(grep --line-buffered --text -vE '^([IW][0-9]{4} |WARNING: All log messages|$)' >&2)
  filter=$!
  trap 'exec 2>&-; wait "$filter" || true' EXIT # or the container could end before the last error is out
fi

# A model that cannot load is fatal in TF Serving's first config, but only logged in a later one.
# So the first config has none of the store's, which come once the server listens.
config=${TMPDIR:-/tmp}/models.config
port=${GRPC_PORT:-8500} socket=${GRPC_SOCKET:-}
rm -f "$config" "$socket"
if [[ ${FITSERVE_DEVICE:-cpu} == gpu ]]; then
  # TensorFlow silently falls back to the CPU when it finds no GPU. This model cannot, so TF Serving exits.
  check=${TMPDIR:-/tmp}/gpu-check
  mkdir -p "$check/1"
  cat "$(dirname "$0")/gpu-check.pbtxt" >"$check/1/saved_model.pbtxt"
  echo "model_config_list { config { name: 'gpu.check' base_path: '$check' model_platform: 'tensorflow' } }" >"$config"
  device="the GPU ($(nvidia-smi --query-gpu=name --format=csv,noheader 2>/dev/null || echo 'of unknown make'))"
  failure="TF Serving did not start on a GPU. See docs/gpu.md, or put FITSERVE_DEVICE=cpu in .env."
else
  export CUDA_VISIBLE_DEVICES=-1
  echo 'model_config_list {}' >"$config"
  device="the CPU" failure="TF Serving did not start."
  [[ ${FITSERVE_DEVICE:-} != auto ]] || device+=" (a GPU needs FITSERVE_DEVICE=gpu)"
fi

flags=(
  --port="$port"
  --grpc_socket_path="$socket"
  --model_config_file="$config"
  # A release takes effect with no restart.
  --model_config_file_poll_wait_seconds=1
  # A version appears whole, so waiting seldom helps. By default, a broken model is tried five times, a minute apart,
  # and blocks every other load meanwhile.
  --num_load_threads=4
  --max_num_load_retries=2
  --load_retry_interval_micros=1000000
  # Calls beyond this number are refused, not queued. The default is four for each core.
  --grpc_max_threads=256
  # A call holds one of these threads until it ends. With one for each core, two long calls hold up every model.
  --tensorflow_inter_op_parallelism=64
  # The gateway pings a replica that has gone quiet. By default, TF Serving ends a connection that pings often.
  --grpc_channel_arguments="grpc.http2.max_ping_strikes=0${CHANNEL_ARGUMENTS:+,$CHANNEL_ARGUMENTS}"
  # The profiler is one more service with no key.
  --enable_profiler=false
)
tensorflow_model_server "${flags[@]}" "$@" &
server=$!

# As a container's first process, TF Serving would ignore these signals.
trap 'kill "$server"; exit 0' TERM INT

listens() {
  if [[ $socket ]]; then [[ -S $socket ]]; else (: </dev/tcp/127.0.0.1/"$port") 2>/dev/null; fi
}
fail() {
  local status=0
  wait "$server" || status=$?
  echo "$failure"
  # Without AVX it dies of SIGILL, or of TensorFlow's own SIGABRT. An emulator's /proc/cpuinfo may be the host's.
  if ((status == 128 + 4 || status == 128 + 6)); then
    echo "Its image needs an x86-64 processor with AVX. On Apple silicon, run 'make up' without Docker," \
      "or turn off 'Use Rosetta' in Docker Desktop's settings."
  fi
  exit $((status ? status : 1))
}
until listens; do
  kill -0 "$server" 2>/dev/null || fail
  sleep 0.1
done
if [[ ${CHECK_ONLY:-} ]]; then
  kill "$server"
  echo "TF Serving can run on $device"
  exit 0
fi
ln -sf /models/models.config "$config"
echo "TF Serving runs on $device, listens on ${socket:-port $port}, and follows /models/models.config"

wait "$server"
