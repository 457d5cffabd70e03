#!/bin/sh
# Set up .venv if need be, then check style, types, import layers and tests. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
scripts/setup.sh
export PATH="$PWD/.venv/bin:$PATH"
# Two test processes of one thread each: the fits are too small to gain from more threads.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

ruff check
ruff format --check
mypy
lint-imports
pytest --numprocesses 2 --dist loadfile "$@"
