#!/bin/sh
# Set up .venv if need be, then `halide run` with the settings given, or else HALIDE's main job.
set -eu
root=$(dirname "$0")/..
"$root/scripts/setup.sh"
[ $# -gt 0 ] || set -- method=halide data=e_plus_i
exec "$root/.venv/bin/halide" run "$@"
