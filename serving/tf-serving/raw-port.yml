# Publishes TF Serving's own gRPC port. It takes no key, and lets a caller replace the model config.
#   docker compose -f docker-compose.yml -f serving/tf-serving/raw-port.yml up
services:
  tf-serving:
    network_mode: bridge
    ports: ["127.0.0.1:${FITSERVE_RAW_PORT:-8510}:8500"]
