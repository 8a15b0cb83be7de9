# Training and the release commands. Build it from the root of the checkout.
FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
WORKDIR /usr/src/fitserve

COPY pyproject.toml constraints.txt scripts/requirements.py ./
RUN (python requirements.py train && python requirements.py bucket) >requirements.txt \
    && pip install --constraint constraints.txt --requirement requirements.txt

COPY . .
RUN pip install --no-deps .

# The store's owner has no home in this image, and Keras and Matplotlib write to one.
ENV FITSERVE_MODELS=/models HOME=/tmp
WORKDIR /
ENTRYPOINT ["bash", "/usr/src/fitserve/training/entrypoint.sh"]
CMD ["up", "--no-serve"]
