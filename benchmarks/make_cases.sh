#!/usr/bin/env bash
# Writes the benchmark's cases (1 GB) into OUTPUT_DIR, with each framework in an environment of its own.
# Needs uv, and for TensorFlow 1.15 a Python 3.7: $PYTHON37, by default python3.7.
set -euo pipefail
mkdir -p "${1:?usage: make_cases.sh OUTPUT_DIR}"
out=$(cd "$1" && pwd)
envs=$out/.envs
cd "$(dirname "$0")/recipes"

with_uv() {
    uv venv -q --allow-existing --python 3.11 "$envs/$1"
    uv pip install -q --python "$envs/$1/bin/python" "${@:2}"
}
with_uv torch torch==2.13.0 onnx onnxscript onnxruntime
with_uv tf2 tensorflow-cpu==2.15.1 tf2onnx onnx==1.17.0 setuptools
with_uv mxnet mxnet==1.9.1 numpy==1.23.5
"${PYTHON37:-python3.7}" -m venv "$envs/tf1"
"$envs/tf1/bin/pip" install -q -U pip
"$envs/tf1/bin/pip" install -q tensorflow==1.15.5 'protobuf<3.21' 'h5py<3'

"$envs/torch/bin/python" torch_cases.py "$out"
"$envs/torch/bin/python" onnx_cases.py "$out"
"$envs/tf1/bin/python" tf1_cases.py "$out"
"$envs/tf2/bin/python" keras_cases.py "$out"
"$envs/mxnet/bin/python" mxnet_cases.py "$out"
