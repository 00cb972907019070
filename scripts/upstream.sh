#!/usr/bin/env bash
# Runs each controller's step and end-to-end tests under its upstream project's own CRDs, when they are at hand.
set -euo pipefail

upstream=${UPSTREAM_CRDS:-}
if [ -d "$upstream" ]; then
  names=$(basename -a controllers/*/ | paste -sd '|')
  TEST_CRD_DIR=$upstream npm run --silent jest -- --selectProjects stack long --testPathPatterns "test/steps/($names)\." "test/controllers/($names)\.test"
else
  echo "Not run under upstream CRDs: set UPSTREAM_CRDS to a folder that holds them." >&2
fi
