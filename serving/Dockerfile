# The gateway, without TensorFlow. Build it from the root of the checkout.
FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
WORKDIR /usr/src/fitserve

COPY pyproject.toml constraints.txt scripts/requirements.py ./
RUN for extra in serve bucket tracing; do python requirements.py $extra || exit; done >requirements.txt \
  && pip install --constraint constraints.txt --requirement requirements.txt

COPY . .
RUN pip install --no-deps .
RUN install -d -o 65534 -g 65534 -m 700 /records /state

ENV FITSERVE_MODELS=/models FITSERVE_HOST=0.0.0.0
WORKDIR /
USER 65534:65534
EXPOSE 8080 8500
ENTRYPOINT ["fitserve"]
CMD ["serve", "--backend", "tf-serving:8500"]
