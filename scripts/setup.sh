#!/bin/sh
# Create .venv and install halide with the pinned versions. Does nothing if that is already done.
# PYTHON names the interpreter to create it with.
set -eu
cd "$(dirname "$0")/.."

stamp=.venv/installed-from
wanted=$(cat requirements.txt pyproject.toml | cksum; pwd -P)
if [ -x .venv/bin/halide ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
    exit 0
fi

if [ ! -x .venv/bin/pip ]; then
    python=${PYTHON:-python3}
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "error: halide needs Python 3.11 or newer. Name one, as in PYTHON=python3.12." >&2
        exit 2
    fi
    "$python" -m venv .venv
fi

echo "Installing the pinned versions into .venv. The first time takes a few minutes." >&2
install() {
    .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@" >&2
}
install --requirement requirements.txt
install --no-deps --no-build-isolation --editable .
printf '%s\n' "$wanted" >"$stamp"
