#!/usr/bin/env bash
# Runs each controller's tests in test/$1 under its upstream project's own CRDs, when they are at hand.
# The other arguments name Jest projects.
set -euo pipefail

upstream=${UPSTREAM_CRDS:-../shared/upstream}
if [ -d "$upstream" ]; then
  names=$(basename -a controllers/*/ | paste -sd '|')
  TEST_CRD_DIR=$upstream npm run --silent jest -- --selectProjects "${@:2}" --testPathPatterns "test/$1/($names)\."
else
  echo "Not run under upstream CRDs: set UPSTREAM_CRDS to a folder that holds them." >&2
fi
