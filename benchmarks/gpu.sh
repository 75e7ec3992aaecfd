#!/usr/bin/env bash
# The GPU tests, then WRN-28-10's speed. Each part has a time limit: 9.5 minutes in all,
# once the data is there.
# Activate the environment first. Flags go to fit, such as --data.root data.
set -uo pipefail
cd "$(dirname "$0")/.."

python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'PyTorch sees no GPU.')" || exit

python -m lit_alt fit --config experiments/cifar100_standard.yaml --trainer.fast_dev_run true "$@" || exit

status=0
timeout 180 python -m pytest -m gpu || status=1
# The uncompiled figures come first, so that a slow or failed compilation cannot lose them.
wide=(--model.backbone.depth 28 --model.backbone.width 10 --warm_up 20 --steps 100)
timeout 170 python -m benchmarks.speed --rounds 2 --only bare default "${wide[@]}" "$@" || status=1
timeout 220 python -m benchmarks.speed --rounds 1 --only compile "${wide[@]}" "$@" || status=1
exit $status
